apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "plimsoll.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8085
      targetPort: http
