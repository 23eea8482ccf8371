# In place of relaxd.yaml, for clients that use states: three replicas with lasting names, behind
# HAProxy, which sends a state's requests to the replica that has it. Name the image below, then:
#   kubectl create secret generic relaxd-tokens --from-file=tokens
#   kubectl create configmap relaxd-router --from-file=deploy/haproxy.cfg
#   kubectl apply -f deploy/kubernetes/stateful.yaml
# There is no autoscaler, since removing a replica ends its states.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: relaxd-store
spec:
  accessModes: [ReadWriteMany] # the file system must support flock and atomic rename
  resources: {requests: {storage: 64Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: relaxd
spec:
  replicas: 3 # as many as haproxy.cfg has
  serviceName: relaxd-replicas
  selector: {matchLabels: &replica {app.kubernetes.io/name: relaxd}}
  template:
    metadata: {labels: *replica}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set RELAXD_PORT to a URL
      terminationGracePeriodSeconds: 40
      securityContext:
        {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: relaxd
          image: relaxd:latest
          imagePullPolicy: IfNotPresent
          args: [--token-file=/etc/relaxd/tokens, --drain-delay-ms=5000, --max-store-bytes=60G]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 12Gi} # an eviction would end its states
            limits: {cpu: "2", memory: 12Gi}
          securityContext:
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: store, mountPath: /var/lib/relaxd}
            - {name: tokens, mountPath: /etc/relaxd, readOnly: true}
      volumes:
        - {name: store, persistentVolumeClaim: {claimName: relaxd-store}}
        - {name: tokens, secret: {secretName: relaxd-tokens}}
---
apiVersion: v1
kind: Service
metadata:
  name: relaxd-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true # HAProxy checks their health itself
  selector: {app.kubernetes.io/name: relaxd}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relaxd-router
spec:
  replicas: 2 # they remember nothing, so any of them can take any request
  selector: {matchLabels: &router {app.kubernetes.io/name: relaxd-router}}
  template:
    metadata: {labels: *router}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 99, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: haproxy
          image: haproxy:2.8
          args: [-db, -f, /etc/relaxd-router/haproxy.cfg]
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: LISTEN, value: ":8080"}
            - {name: REPLICA_1, value: "relaxd-0.relaxd-replicas.$(NAMESPACE).svc.cluster.local:8080"}
            - {name: REPLICA_2, value: "relaxd-1.relaxd-replicas.$(NAMESPACE).svc.cluster.local:8080"}
            - {name: REPLICA_3, value: "relaxd-2.relaxd-replicas.$(NAMESPACE).svc.cluster.local:8080"}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2}
          resources: {requests: {cpu: 250m, memory: 128Mi}, limits: {memory: 512Mi}}
          securityContext:
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: configuration, mountPath: /etc/relaxd-router, readOnly: true}]
      volumes: [{name: configuration, configMap: {name: relaxd-router}}]
---
apiVersion: v1
kind: Service
metadata:
  name: relaxd
spec:
  selector: {app.kubernetes.io/name: relaxd-router}
  ports: [{name: http, port: 8080, targetPort: http}]
