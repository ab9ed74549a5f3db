apiVersion: v2
name: pv-auditor
description: Finds Kubernetes storage that leaks or is about to lose data, and deletes only what a person approves.
type: application
version: 0.3.0
appVersion: 0.3.0
