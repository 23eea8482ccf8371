# Replicas that share one store. Push the image of deploy/Dockerfile, name it below, then:
#   kubectl create secret generic relaxd-tokens --from-file=tokens
#   kubectl apply -f deploy/kubernetes/relaxd.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: relaxd-store
spec:
  accessModes: [ReadWriteMany] # the file system must support flock and atomic rename
  resources:
    requests:
      storage: 64Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relaxd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: relaxd
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: relaxd
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set RELAXD_PORT to a URL
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: relaxd
          image: relaxd:latest
          imagePullPolicy: IfNotPresent
          args:
            - --token-file=/etc/relaxd/tokens
            - --drain-delay-ms=5000 # until the Service has stopped sending requests here
            - --max-store-bytes=60G
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: # the limits set the numbers of workers and threads, and --max-memory-bytes
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 12Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: store, mountPath: /var/lib/relaxd}
            - {name: tokens, mountPath: /etc/relaxd, readOnly: true}
      volumes:
        - name: store
          persistentVolumeClaim:
            claimName: relaxd-store
        - name: tokens
          secret:
            secretName: relaxd-tokens
---
apiVersion: v1
kind: Service
metadata:
  name: relaxd
spec:
  selector:
    app.kubernetes.io/name: relaxd
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: relaxd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: relaxd}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: relaxd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: relaxd
