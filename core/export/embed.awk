# Writes the rows that sources.c includes. The variable `files` has their paths in order, and the
# input is what `nm -A -g` says of their objects, which lie under `objects`.

{
    source = substr($1, length(objects) + 1)
    sub(/\..*/, ".c", source)
    if ($(NF - 1) == "U")
        uses[source] = uses[source] " " $NF
    else
        definer[$NF] = source
    if ($(NF - 1) != "U" && $NF ~ /^rx_primitive_/)
        primitives[source] = primitives[source] substr($NF, length("rx_primitive_") + 1) " "
}

END {
    count = split(files, paths, " ")
    for (i = 1; i <= count; i++) {
        needs = " "
        for (k = split(uses[paths[i]], symbols, " "); k > 0; k--)
            if (symbols[k] in definer && !index(needs, " " definer[symbols[k]] " "))
                needs = needs definer[symbols[k]] " "
        printf "EMBEDDED(%d, \"%s\", \"%s\", \" %s\")\n", i, paths[i], needs, primitives[paths[i]]
    }
}
