{{- if not (or .Values.clusterName .Values.args) }}
{{- fail "set clusterName, or name the groups in args with --nodes or --node-group-auto-discovery" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "plimsoll.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "plimsoll.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "plimsoll.serviceAccount" . }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "volumes" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels:
                    {{- include "plimsoll.selector" $ | nindent 20 }}
            {{- end }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: plimsoll
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --namespace={{ .Release.Namespace }}
            {{- with .Values.clusterName }}
            - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/{{ . }}
            {{- end }}
            {{- if ne .Values.rbac.leaseName "cluster-autoscaler" }}
            - --leader-elect-resource-name={{ .Values.rbac.leaseName }}
            {{- end }}
            {{- if ne .Values.rbac.statusConfigMapName "cluster-autoscaler-status" }}
            - --status-config-map-name={{ .Values.rbac.statusConfigMapName }}
            {{- end }}
            {{- range .Values.defaultArgs }}
            - {{ quote . }}
            {{- end }}
            {{- if .Values.recommended }}
            {{- range .Values.recommendedArgs }}
            - {{ quote . }}
            {{- end }}
            {{- end }}
            {{- range .Values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- with .Values.awsRegion }}
            - name: AWS_REGION
              value: {{ . }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8085
          readinessProbe:
            httpGet: {path: /health-check, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health-check, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with .Values.volumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
