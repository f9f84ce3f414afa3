apiVersion: v2
name: sentinel
description: An incident responder that acts only on a named person's approval.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
