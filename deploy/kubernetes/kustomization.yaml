# kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rbac.yaml, server.yaml]
images:
  - name: watchkeep
    newName: registry.example/watchkeep
