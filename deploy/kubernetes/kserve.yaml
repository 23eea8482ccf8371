# Serves an InferenceService whose storageUri holds one .onnx file, under the service's name.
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
        # Uploads what KServe has downloaded. The pod does not become ready until this succeeds.
        # Knative forbids such hooks, so use KServe's standard (raw) deployment mode.
        postStart:
          exec:
            command:
              - sh
              - -c
              - >-
                curl --fail-with-body --silent --retry 10 --retry-connrefused
                --upload-file /mnt/models/*.onnx http://127.0.0.1:8080/v1/models/{{.Name}}
      readinessProbe:
        httpGet: {path: /readyz, port: 8080}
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
