//! What the kubelet ends up with, by the rules of whatever sets it up.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use plimsoll_model::{Group, Source, Template, keys};
use plimsoll_provider_aws::Options;
use serde_json::{Value, json};

use crate::{
    offline::{group, groups, version},
    rig::*,
    user_data::{gzip, multipart, node_config},
};

const AL2023: &str = "amazon-eks-node-al2023-x86_64-standard-1.34-v20260714";
const BOTTLEROCKET: &str = "bottlerocket-aws-k8s-1.33-x86_64-v1.49.0";
const UBUNTU: &str = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260701";

fn launch(image: &str, tag: &str, mut data: Value) -> Arc<Group> {
    data["ImageId"] = "ami-1".into();
    let documents = [
        group(json!({"Tags": [{"Key": tag, "Value": "x"}]})),
        version(1, data),
        json!({"Images": [{"ImageId": "ami-1", "Name": image}]}),
    ];
    groups(&documents, &Options::default()).remove(0)
}

fn boot(image: &str, instance_type: &str, user_data: &str) -> Arc<Group> {
    let data = json!({"InstanceType": instance_type, "UserData": STANDARD.encode(user_data)});
    launch(image, "Name", data)
}

/// Only for user data that is understood in full.
#[track_caller]
fn node(image: &str, instance_type: &str, user_data: &str) -> Template {
    let group = boot(image, instance_type, user_data);
    assert_eq!(group.problems, [], "{user_data}");
    group.launch.machines[0].template.clone()
}

fn script(body: &str) -> String {
    format!("#!/bin/bash\n{body}\n")
}

fn units(template: &Template, resource: &str) -> i64 {
    template.allocatable.get(resource).unwrap().value.units()
}

#[test]
fn the_limits_of_eks_need_a_sign_of_eks() {
    let (eks, plain) = (["17", "1930m"], ["110", "2"]);
    let installer = script("/opt/installer/bootstrap.sh --pool=nodes");
    for (image, tag, user_data, expected, problems) in [
        (AL2023, "Name", "", eks, 0),
        ("ubuntu-eks/k8s_1.33/images/noble", "Name", "", eks, 0),
        (UBUNTU, "alpha.eksctl.io/nodegroup-name", "", eks, 0),
        (
            UBUNTU,
            "Name",
            &script("/etc/eks/bootstrap.sh demo"),
            eks,
            0,
        ),
        ("golden", "Name", &node_config(""), eks, 0),
        ("", "Name", "", eks, 0),
        ("built-weeks-ago", "Name", "", plain, 0),
        (UBUNTU, "Name", &installer, plain, 1),
        ("", "Name", &installer, plain, 1),
        ("", "kops.k8s.io/instancegroup", "", plain, 0),
        (AL2023, "Name", &script("kubeadm join api:6443"), plain, 0),
        ("talos-v1.11.0-amd64", "Name", "", ["110", "1950m"], 0),
    ] {
        let data = json!({"InstanceType": "t3.medium", "UserData": STANDARD.encode(user_data)});
        let group = launch(image, tag, data);
        let template = &group.launch.machines[0].template;
        let found = [keys::PODS, keys::CPU].map(|name| amount(template, name));
        assert_eq!(found, expected, "{image} {tag} {user_data}");
        assert_eq!(group.problems.len(), problems, "{image} {user_data}");
    }
}

#[test]
fn only_the_last_list_of_taints_counts_and_labels_add_up() {
    let flags = |list: &str| node_config(&format!("flags: [{list}]"));
    let first = flags("'--register-with-taints=old=x:NoSchedule', '--node-labels=a=1,bare'");
    for (last, expected) in [("new:NoExecute", &["new=:NoExecute"][..]), ("", &[])] {
        let second = flags(&format!(
            "'--register-with-taints={last}', --node-labels=b=2"
        ));
        let parts = [&first, &second].map(|text| ("application/node.eks.aws", text.as_str()));
        let template = node(AL2023, "m5.large", &multipart(&parts));
        assert_eq!(taints(&template), expected);
        let labels = ["a", "bare", "b"].map(|key| label(&template, key).unwrap().0);
        assert_eq!(labels, ["1", "", "2"]);
    }
}

#[test]
fn reservations_merge_or_replace_as_their_source_does() {
    let bare = node(
        UBUNTU,
        "m5.2xlarge",
        &script("kubeadm join --x --eviction-hard="),
    );
    let jq = "echo \"$(jq '.kubeReserved.memory=\"1Gi\" | .systemReserved += {cpu: \"10m\"}' $FILE)\" > $FILE";
    // What is held back: millicores, MiB of memory, and MiB of a disk of 20,468.
    for (user_data, expected) in [
        (String::new(), [90, 993, 3070]),
        (node_config("flags: [--kube-reserved=cpu=500m, --eviction-hard=memory.available<200Mi]"), [500, 200, 0]),
        (node_config("flags: [--kube-reserved=cpu=1, --kube-reserved=memory=1Gi]"), [1000, 1124, 2046]),
        (node_config("config: {kubeReserved: {cpu: 500m}, evictionHard: {memory.available: 200Mi}}"), [500, 1093, 3070]),
        (node_config("config: {reservedSystemCPUs: '0-1', systemReserved: {cpu: 1}}"), [2000, 993, 3070]),
        (node_config("flags: ['--reserved-cpus=0-2,2,7']"), [4000, 993, 3070]),
        ("[settings.kubernetes]\nreserved-cpus = '0'\nkube-reserved.memory = '1Gi'\neviction-hard.'memory.available' = '1Mi'".into(), [1000, 1025, 1024]),
        (script(&format!("/etc/eks/bootstrap.sh c\n{jq}")), [100, 1124, 3070]),
        (script(&format!("{jq}\n/etc/eks/bootstrap.sh c")), [100, 993, 3070]),
        (script("systemctl start rke2-agent"), [0, 0, 1023]),
        ("machine:\n  type: worker".into(), [50, 484, 2302]),
    ] {
        let template = node(AL2023, "m5.2xlarge", &user_data);
        let held = |name| {
            let of = |template: &Template| template.allocatable.get(name).unwrap().value;
            of(&bare) - of(&template)
        };
        let found = [held(keys::CPU).millis(), held(keys::MEMORY).units() >> 20, held(keys::EPHEMERAL_STORAGE).units() >> 20];
        assert_eq!(found, expected, "{user_data}");
    }
}

#[test]
fn a_pod_limit_is_found_wherever_a_script_puts_it() {
    let called = script("/etc/eks/bootstrap.sh c --kubelet-extra-args '--max-pods=17'");
    let config = node_config("config: {maxPods: 44}");
    let drop_in = "/etc/kubernetes/kubelet/config.json.d";
    for (body, then, pods) in [
        (r#"sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods=58"/' /etc/eks/bootstrap.sh"#.into(), &called, "58"),
        (r#"sed -i '/^KUBELET_EXTRA_ARGS=/a KUBELET_EXTRA_ARGS+=" --max-pods=59"' /etc/eks/bootstrap.sh"#.into(), &called, "59"),
        ("cat > /etc/profile.d/bootstrap.sh <<EOF\nexport USE_MAX_PODS=false\nEOF".into(), &script("/etc/eks/bootstrap.sh c"), "110"),
        ("jq --argjson n 61 '.maxPods = $n' f > g".into(), &script("/etc/eks/bootstrap.sh c --use-max-pods false"), "61"),
        ("jq '.maxPods = 61' f > g".into(), &script("/etc/eks/bootstrap.sh c"), "29"),
        (format!("cat > /etc/eks/nodeadm.d/a.yaml <<EOF\n{}EOF", node_config("config: {maxPods: 62}")), &config, "62"),
        (format!("echo {} | base64 -d | gunzip > /etc/eks/nodeadm.d/a.yaml", STANDARD.encode(gzip(node_config("config: {maxPods: 63}")))), &config, "63"),
        (format!("echo '{{\"maxPods\": 64}}' > {drop_in}/99-pods.conf"), &config, "64"),
        (format!("echo 'maxPods: 64' > {drop_in}/10-pods.conf"), &config, "44"),
        (format!("echo 'maxPods: 64' > {drop_in}/99-pods.json"), &config, "44"),
        (format!("echo 'podsPerCore: 10' > {drop_in}/99-pods.conf"), &config, "20"),
    ] {
        let parts = [("text/x-shellscript", &*script(&body)), ("text/plain", then)];
        let template = node(AL2023, "m5.large", &multipart(&parts));
        assert_eq!(amount(&template, keys::PODS), pods, "{body}");
    }
}

#[test]
fn the_instance_store_counts_when_the_kubelet_is_moved_to_it() {
    let strategy = |name: &str| {
        format!(
            "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {{instance: {{localStorage: {{strategy: {name}}}}}}}"
        )
    };
    let bind = |mode: &str, dirs: &str| {
        format!(
            "[settings.bootstrap-commands.disks]\nmode = '{mode}'\ncommands = [['apiclient', 'ephemeral-storage', 'init'], ['apiclient', 'ephemeral-storage', 'bind', {dirs}]]"
        )
    };
    for (instance_type, user_data, gigabytes) in [
        ("i4i.16xlarge", strategy("RAID0"), 15_000),
        ("i4i.16xlarge", strategy("RAID10"), 7_500),
        ("i4i.16xlarge", strategy("Mount"), 21),
        ("m6id.4xlarge", strategy("RAID10"), 21),
        ("d2.xlarge", strategy("RAID0"), 21),
        ("m6id.4xlarge", script("/bin/setup-local-disks raid0"), 950),
        (
            "m6id.4xlarge",
            script("setup-local-disks raid0 --no-bind-kubelet"),
            21,
        ),
        (
            "m6id.4xlarge",
            script("export LOCAL_DISKS=raid0\n/etc/eks/bootstrap.sh c"),
            950,
        ),
        (
            "i4i.16xlarge",
            script("/etc/eks/bootstrap.sh c --local-disks raid10"),
            7_500,
        ),
        ("m6id.4xlarge", bind("always", ""), 950),
        (
            "m6id.4xlarge",
            bind("once", "'--dirs', '/var/lib/kubelet'"),
            950,
        ),
        (
            "m6id.4xlarge",
            bind("once", "'--dirs', '/var/lib/containerd'"),
            21,
        ),
        ("m6id.4xlarge", bind("off", ""), 21),
    ] {
        let template = node(AL2023, instance_type, &user_data);
        let size = template.capacity.get(keys::EPHEMERAL_STORAGE).unwrap();
        assert_eq!(
            (size.value.units() as f64 / 1e9).round(),
            f64::from(gigabytes),
            "{instance_type} {user_data}"
        );
    }
}

#[test]
fn huge_pages_come_out_of_memory() {
    let efa = json!([{"InterfaceType": "efa"}]);
    let sysctl = "[settings.kernel.sysctl]\n'vm/nr_hugepages' = '512'";
    for (image, instance_type, interfaces, user_data, mebibytes) in [
        (AL2023, "p4de.24xlarge", &efa, "", 21_122),
        (AL2023, "p5.48xlarge", &efa, "", 42_242),
        (AL2023, "p5.48xlarge", &json!([{}]), "", 0),
        (UBUNTU, "p5.48xlarge", &efa, "", 0),
        (BOTTLEROCKET, "g4dn.8xlarge", &efa, "", 7_040),
        (BOTTLEROCKET, "g4dn.8xlarge", &efa, sysctl, 1_024),
        (
            AL2023,
            "m5.large",
            &json!([]),
            &script("echo 'vm.nr_hugepages = 8' >> /etc/sysctl.conf"),
            16,
        ),
        (
            AL2023,
            "m5.large",
            &json!([]),
            &script("echo 9 > /proc/sys/vm/nr_hugepages"),
            18,
        ),
    ] {
        let data = json!({"InstanceType": instance_type, "NetworkInterfaces": interfaces, "UserData": STANDARD.encode(user_data)});
        let group = launch(image, "Name", data);
        let template = &group.launch.machines[0].template;
        let pages = template.allocatable.get("hugepages-2Mi");
        let lost =
            units(&node(image, instance_type, ""), keys::MEMORY) - units(template, keys::MEMORY);
        assert_eq!(
            [pages.map_or(0, |it| it.value.units()), lost],
            [mebibytes << 20; 2],
            "{image} {instance_type} {user_data}"
        );
    }
}

#[test]
fn bottlerocket_multiplies_time_sliced_gpus() {
    let plugin = "[settings.kubelet-device-plugins.nvidia]\ndevice-sharing-strategy";
    for (settings, expected) in [
        ("'none'\ntime-slicing.replicas = 5", ["4", "none"]),
        ("'time-slicing'", ["none", "8"]),
        (
            "'time-slicing'\ntime-slicing = {replicas = 5, rename-by-default = false}",
            ["20", "none"],
        ),
    ] {
        let template = node(
            BOTTLEROCKET,
            "g4dn.12xlarge",
            &format!("{plugin} = {settings}"),
        );
        let found = [keys::NVIDIA_GPU, "nvidia.com/gpu.shared"].map(|name| amount(&template, name));
        assert_eq!(found, expected, "{settings}");
    }
}

#[test]
fn labels_stay_as_they_are_written() {
    let template = node(
        UBUNTU,
        "m5.large",
        "machine:\n  nodeLabels: {version: 1.10, spot: yes}",
    );
    assert_eq!(
        ["version", "spot"].map(|key| label(&template, key)),
        ["1.10", "yes"].map(|value| Some((value, Source::UserData)))
    );
}

#[test]
fn what_is_not_understood_is_reported() {
    for (user_data, why) in [
        ("role: worker\nlabels: {a: b}".into(), "unknown format"),
        ("[node]\nlabels = 'a=b'".into(), "unknown format"),
        (
            multipart(&[("text/part-handler", "def list_types(): pass")]),
            "unknown format",
        ),
        ("#include\nhttps://example.com/join".into(), "fetches"),
        (
            r#"{"ignition": {"config": {"merge": [{"source": "https://example.com"}]}}}"#.into(),
            "fetches",
        ),
        (
            script("aws s3 cp s3://b/c /etc/rancher/rke2/config.yaml"),
            "fetches",
        ),
        (
            script("generate --pool a > /etc/eks/nodeadm.d/a.yaml"),
            "fetches",
        ),
        (
            script(
                "cat > /etc/eks/nodeadm.d/a.yaml <<EOF\nkind: NodeConfig\napiVersion: node.eks.aws/v1alpha1\nspec: {kubelet: {config: {maxPods: $(count)}}}\nEOF",
            ),
            "max-pods",
        ),
        (
            script("/etc/eks/bootstrap.sh c --kubelet-extra-args \"$(cat /etc/flags)\""),
            "kubelet flags",
        ),
        (script("yq -i '.maxPods = 5' $FILE"), "maxPods"),
        (
            script("sed -i 's/--node-labels=/&a=b,/' /etc/eks/bootstrap.sh"),
            "node-labels",
        ),
        (script("mount /dev/md0 /var/lib/kubelet"), "disk layout"),
        (
            script("echo '/dev/md0 /var/lib/kubelet xfs defaults 0 0' >> /etc/fstab"),
            "disk layout",
        ),
        (
            "#cloud-config\nmounts: [[/dev/md0, /var/lib/kubelet]]".into(),
            "disk layout",
        ),
        (
            script("aws s3 cp s3://nodes/join.sh /tmp/join.sh"),
            "fetches",
        ),
        (
            script(
                "if has-gpu; then T=--register-with-taints=gpu=x:NoSchedule; fi\n/etc/eks/bootstrap.sh c --kubelet-extra-args $T",
            ),
            "under a condition",
        ),
        (
            "[settings.kubelet-device-plugins.nvidia]\ndevice-partitioning-strategy = 'mig'".into(),
            "partitioning",
        ),
        ("machine:\n  nodeLabels: [".into(), "Talos"),
    ] {
        let group = boot(AL2023, "m5.large", &user_data);
        assert_eq!(codes(&group), ["unreadable-user-data"], "{user_data}");
        assert!(
            group.problems[0].message.contains(why),
            "{user_data}: {:?}",
            group.problems
        );
    }
}
