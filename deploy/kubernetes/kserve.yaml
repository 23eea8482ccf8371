# Serves an InferenceService whose storageUri holds one .onnx file and its external data,
# under the service's name.
# Access is left to KServe's gateway, so the daemon itself asks for no token.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: relaxd
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - {name: onnx, version: "1", autoSelect: false}
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: relaxd:latest
      args:
        - --port=8080
        - --allow-anonymous
        - --allow-hosts=*
        - --drain-delay-ms=5000
      lifecycle:
        # Uploads what KServe has downloaded. A model that came without its weights is stored, and
        # the probe then keeps the pod from becoming ready.
        # Knative forbids such hooks, so use KServe's standard (raw) deployment mode.
        postStart:
          exec:
            command:
              - sh
              - -c
              - >-
                curl --fail --silent --retry 10 --retry-connrefused http://127.0.0.1:8080/readyz &&
                relaxctl push /mnt/models/*.onnx --name {{.Name}} --allow weights-absent
      readinessProbe:
        httpGet: {path: "/v2/models/{{.Name}}/ready", port: 8080}
        timeoutSeconds: 5
      resources:
        requests: {cpu: "2", memory: 4Gi}
        limits: {cpu: "2", memory: 8Gi}
      securityContext:
        allowPrivilegeEscalation: false
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
        capabilities:
          drop: [ALL]
