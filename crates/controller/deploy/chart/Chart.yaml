apiVersion: v2
name: plimsoll
description: A node autoscaler for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
