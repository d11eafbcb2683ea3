{{- $name := include "skidway.name" . -}}
{{- $apart := dict "topologyKey" .Values.antiAffinity.topologyKey "labelSelector" (dict "matchLabels" (include "skidway.selector" . | fromYaml)) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "skidway.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}-nodes
  replicas: {{ int .Values.replicas }}
  # The first pod is not ready until the other voters run. Updates still go one pod at a time.
  podManagementPolicy: Parallel
  updateStrategy:
    type: RollingUpdate
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "skidway.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skidway.labels" . | nindent 8 }}
      annotations:
        # Of one node alone, so that a change of settings restarts the pods and adding a pod does not.
        checksum/settings: {{ include "skidway.settings" (list . 0) | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named kafka would otherwise become KAFKA_* variables, which are settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        podAntiAffinity:
          {{- if .Values.antiAffinity.required }}
          requiredDuringSchedulingIgnoredDuringExecution:
            - {{ toJson $apart }}
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm: {{ toJson $apart }}
          {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: {{ .Values.seccompProfile.type | quote }}
          {{- if eq .Values.seccompProfile.type "Localhost" }}
          localhostProfile: {{ .Values.seccompProfile.localhostProfile | quote }}
          {{- end }}
      containers:
        - name: skidway
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args: [serve, /etc/skidway/$(POD_NAME).toml]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          {{- with .Values.settingsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: client, containerPort: 9092}
            - {name: controller, containerPort: 9093}
            - {name: internal, containerPort: 9094}
            - {name: http, containerPort: 9404}
          readinessProbe:
            httpGet:
              path: /ready
              port: http
              scheme: {{ get .Values.settings "skidway.http.security.protocol" | upper | hasSuffix "SSL" | ternary "HTTPS" "HTTP" }}
            periodSeconds: 5
            timeoutSeconds: 3
          # Not /ready: a restart would only lengthen a recovery, or a wait for other nodes.
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 30
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/skidway}
            - {name: settings, mountPath: /etc/skidway, readOnly: true}
            # Kerberos keeps its replay cache here.
            - {name: temporary, mountPath: /var/tmp}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/skidway-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
        - name: temporary
          emptyDir: {}
        {{- with .Values.tls.secret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size | quote }}
