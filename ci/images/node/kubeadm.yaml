# What kubeadm must do differently on this image. The kind rig adds it to the cluster's configuration.
- kind: ClusterConfiguration
  imageRepository: localhost
  etcd:
    local:
      # Otherwise kubeadm passes flags that etcd 3.4 refuses.
      imageTag: 3.4.16-0
  apiServer:
    extraArgs:
      # etcd 3.4 cannot report the progress of a watch, which streaming lists need.
      feature-gates: WatchList=false
- kind: InitConfiguration
  patches:
    directory: /kind/patches
- kind: KubeletConfiguration
  cgroupDriver: cgroupfs
  cgroupRoot: /
  featureGates:
    # Makes it carry on when it may not raise its limits.
    KubeletInUserNamespace: true
