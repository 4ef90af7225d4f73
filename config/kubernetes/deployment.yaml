apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  # The autoscaler owns the number of replicas. A number here would reset it at every apply.
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway}
    spec:
      terminationGracePeriodSeconds: 75 # above the preStop pause plus shutdown_seconds
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gateway}
      containers:
        - name: gateway
          image: gateway
          ports:
            - {name: proxy, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          envFrom:
            - secretRef: {name: gateway}
          volumeMounts:
            # The whole folder: a subPath mount never sees a changed ConfigMap.
            - {name: config, mountPath: /etc/gateway, readOnly: true}
            - {name: state, mountPath: /var/lib/gateway}
            - {name: tmp, mountPath: /tmp} # the tokenizer for Chinese reads its vocabulary from a file
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # SIGTERM closes the proxy port at once, and the pod leaves its Service only a moment after it is deleted.
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1536Mi} # by default the gateway and its worker processes stay under 1 GB
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: gateway}
        - name: state # for captures; it ends with the pod, so spending is kept in Valkey
          emptyDir: {sizeLimit: 2Gi}
        - name: tmp
          emptyDir: {sizeLimit: 16Mi}
