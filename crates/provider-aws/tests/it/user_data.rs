//! User data as the common tools write it.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use plimsoll_model::{Group, Source, Template, keys};
use proptest::prelude::*;
use serde_json::json;

use crate::{offline::launching, rig::*};

fn booted(user_data: impl AsRef<[u8]>) -> (Template, std::sync::Arc<Group>) {
    let group =
        launching(json!({"InstanceType": "m5.large", "UserData": STANDARD.encode(user_data)}));
    (group.launch.machines[0].template.clone(), group)
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn multipart(parts: &[(&str, &str)]) -> String {
    let parts: String = parts
        .iter()
        .map(|(headers, body)| format!("--//\nContent-Type: {headers}\n\n{body}\n"))
        .collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n{parts}--//--\n")
}

/// Each says `KEY=VALUE`, the taint `dedicated=x:NoSchedule` and a limit of `PODS`.
const FORMS: [&str; 21] = [
    "#!/bin/bash\n# --max-pods=1\n/etc/eks/bootstrap.sh demo --use-max-pods false \\\n  --kubelet-extra-args '--node-labels=KEY=VALUE --register-with-taints=dedicated=x:NoSchedule --max-pods=PODS'\n",
    "#!/bin/bash\r\nL=\"KEY=VALUE\"\r\nexport ARGS=\"--node-labels $L --max-pods PODS\"\r\n/etc/eks/bootstrap.sh demo --kubelet-extra-args \"${ARGS} --register-with-taints=\\\"dedicated=x:NoSchedule\\\"\"\r\n",
    "---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {maxPods: 1}\n    flags: ['--node-labels=KEY=VALUE']\n---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config:\n      maxPods: PODS\n      registerWithTaints: [{key: dedicated, value: x, effect: NoSchedule}]\n",
    "[settings.kubernetes]\nmax-pods = PODS\n[settings.kubernetes.node-labels]\n\"KEY\" = \"VALUE\"\n[settings.kubernetes.node-taints]\ndedicated = [\"x:NoSchedule\"]\n",
    "<powershell>\n& $Script -EKSClusterName demo `\n -KubeletExtraArgs '--node-labels=KEY=VALUE --register-with-taints=dedicated=x:NoSchedule --max-pods=PODS' 3>&1\n</powershell>",
    "#cloud-config\nwrite_files:\n- path: /etc/eksctl/kubelet.env\n  content: |-\n    NODE_LABELS=KEY=VALUE\n    NODE_TAINTS=dedicated=x:NoSchedule\n    MAX_PODS=PODS\n",
    "#cloud-config\nruncmd:\n- [/etc/eks/bootstrap.sh, demo, --kubelet-extra-args, '--node-labels=KEY=VALUE --register-with-taints=dedicated=x:NoSchedule --max-pods=PODS']\n",
    "#!/bin/bash\nN=PODS\ncat <<-EOF | sudo tee /etc/eks/nodeadm.d/more.yaml >/dev/null\n\tapiVersion: node.eks.aws/v1alpha1\n\tkind: NodeConfig\n\tspec:\n\t  kubelet:\n\t    config: {maxPods: $N}\n\t    flags: [--node-labels, 'KEY=VALUE', '--register-with-taints=dedicated=x:NoSchedule']\n\tEOF\n",
    "#!/bin/bash\nA=(--node-labels=KEY=VALUE\n  \"${UNSET:---max-pods=PODS}\")\nA+=(--register-with-taints=dedicated=x:NoSchedule)\necho it\\'s --max-pods=1\n/etc/eks/bootstrap.sh demo --kubelet-extra-args \"${A[*]}\"\n",
    r#"{"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"kubelet": {"config": {"maxPods": PODS}, "flags": ["--node-labels=KEY=VALUE", "--register-with-taints=dedicated=x:NoSchedule"]}}}"#,
    "#!/bin/bash\ncat > /etc/rancher/rke2/config.yaml <<'EOF'\ntoken: hunter2\nnode-label: [KEY=VALUE]\nnode-taint: ['old:NoSchedule']\nEOF\necho 'kubelet-arg: max-pods=PODS' >> /etc/rancher/rke2/config.yaml\nprintf '%s\\n' 'node-taint:' '- dedicated=x:NoSchedule' > /etc/rancher/rke2/config.yaml.d/50.yaml\n",
    "#cloud-config\nwrite_files:\n- path: /etc/rancher/k3s/config.yaml.d/a.yaml\n  content: 'node-label+: [other=y]'\n- path: /etc/rancher/k3s/config.yaml\n  content: |\n    node-label: [KEY=VALUE]\n    node-taint: ['dedicated=x:NoSchedule']\n    kubelet-arg: [--max-pods=PODS]\n",
    "#!/bin/sh\ncurl -sfL https://get.k3s.io | K3S_TOKEN=hunter2 INSTALL_K3S_EXEC=\"agent --node-label KEY=VALUE\" sh -s - \\\n --node-taint dedicated=x:NoSchedule --kubelet-arg=max-pods=PODS\n",
    "#!/bin/bash\ncd /etc/rancher/rke2/\n{\n  echo 'node-label: [KEY=VALUE]'\n  echo 'node-taint: [dedicated=x:NoSchedule]'\n  echo 'kubelet-arg: max-pods=PODS'\n} > ./config.yaml\n",
    "version: v1alpha1\nmachine:\n  type: worker\n  nodeLabels:\n    KEY: VALUE\n  nodeTaints: {dedicated: 'x:NoSchedule'}\n  kubelet:\n    extraConfig: {maxPods: PODS}\n---\napiVersion: v1alpha1\nkind: HostnameConfig\n",
    "version: v1alpha1\nmachine:\n  kubelet:\n    extraArgs: {node-labels: KEY=VALUE, max-pods: PODS, register-with-taints: 'dedicated=x:NoSchedule'}\n",
    "## template: jinja\n#cloud-config\nwrite_files:\n- path: /run/kubeadm/join.yaml\n  content: |\n    apiVersion: kubeadm.k8s.io/v1beta3\n    kind: JoinConfiguration\n    nodeRegistration:\n      name: '{{ ds.meta_data.local_hostname }}'\n      kubeletExtraArgs: {node-labels: KEY=VALUE, max-pods: PODS}\n      taints: [{key: dedicated, value: x, effect: NoSchedule}]\nruncmd: ['kubeadm join --config /run/kubeadm/join.yaml']\n",
    "#!/bin/bash\nkubeadm join --config /dev/stdin <<EOF\napiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\nnodeRegistration:\n  name: $(hostname -f)\n  kubeletExtraArgs:\n  - {name: node-labels, value: KEY=VALUE}\n  - {name: register-with-taints, value: 'dedicated=x:NoSchedule'}\n---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: PODS\nEOF\n",
    "#!/bin/bash\nNODEUP_URL_AMD64=https://example.com/nodeup\ncat > conf/cluster_spec.yaml << '__EOF'\nkubelet: {maxPods: PODS}\n__EOF\ncat > conf/ig_spec.yaml << '__EOF'\nkubelet: null\nnodeLabels:\n  KEY: 'VALUE'\ntaints:\n- dedicated=x:NoSchedule\n__EOF\n",
    r#"{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/rancher/k3s/config.yaml", "contents": {"source": "data:,node-label%3A%20KEY=VALUE"}}]}, "systemd": {"units": [{"name": "k.service", "contents": "[Service]\nExecStart=/opt/k3s agent --node-taint dedicated=x:NoSchedule --kubelet-arg max-pods=PODS"}]}}"#,
    "<powershell>\n[string]$Extra = \"--node-labels=KEY=VALUE --max-pods=PODS\"\n$Extra += ' --register-with-taints=dedicated=x:NoSchedule'\n& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\" -KubeletExtraArgs $Extra\n</powershell>",
];

#[rustfmt::skip]
const SHELL: [&str; 36] = [
    " ", "\n", "\\", "'", "\"", "`", "$", "${", "}", "$(", "(", ")", "<<", "<<-", "<<<", ">", "2>", "&", "|", "#", "A=", "A", "é",
    "cat ", "sed s/", "/", "jq .maxPods", "=", "printf %s", "echo ", "tee ", "base64 -d", "bash -c ", "--max-pods", "--reserved-cpus=1-", "/etc/eks/nodeadm.d/a",
];

fn wrap(text: &str, wrapping: u8) -> Vec<u8> {
    let other = ("text/x-shellscript", "#!/bin/sh\necho hello");
    match wrapping {
        0 => text.into(),
        1 => gzip(text),
        2 => multipart(&[other, ("application/node.eks.aws", text)]).into(),
        3 => gzip(multipart(&[
            ("text/plain; charset=\"us-ascii\"", text),
            other,
        ])),
        4 => format!(
            "\u{feff}{}",
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        )
        .into(),
        5 => STANDARD.encode(text).into(),
        6 => multipart(&[("application/node.eks.aws", &STANDARD.encode(gzip(text)))])
            .replace('\n', "\r\n")
            .into(),
        7 => (format!("\u{feff}{text}").encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect(),
        8 => text
            .lines()
            .flat_map(|line| ["  ", line, "\n"])
            .collect::<String>()
            .replace("  \t", "  ")
            .into(),
        _ => multipart(&[(
            "application/gzip\nContent-Transfer-Encoding: base64",
            &STANDARD.encode(gzip(text)),
        )])
        .into(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_form_reads_alike_in_every_wrapping(
        form in 0..FORMS.len(), wrapping in 0..10u8, key in "(example\\.com/)?[a-z]{1,8}", value in "([a-z0-9][a-z0-9._-]{0,8}[a-z0-9])?", pods in 2..500u32,
    ) {
        // YAML takes these for no value.
        prop_assume!(key != "null" && value != "null");
        let text = FORMS[form].replace("KEY", &key).replace("VALUE", &value).replace("=PODS", &format!("={pods}")).replace(" PODS", &format!(" {pods}"));
        let (template, group) = booted(wrap(&text, wrapping));
        prop_assert_eq!(label(&template, &key), Some((value.as_str(), Source::UserData)));
        prop_assert_eq!(taints(&template), ["dedicated=x:NoSchedule"]);
        prop_assert_eq!(amount(&template, keys::PODS), pods.to_string());
        prop_assert_eq!(&group.problems, &[]);
    }

    #[test]
    fn damage_costs_no_other_fact_and_leaks_no_secret(
        form in 0..FORMS.len(), wrapping in 0..10u8, at in any::<prop::sample::Index>(), noise in "[$`{}()\\[\\]\"'\\\\:=,#&*<>|;\n é-]{0,12}", cut in any::<prop::sample::Index>(), truncated: bool,
    ) {
        let (before, after) = FORMS[form].split_at(at.index(FORMS[form].len()));
        let mut bytes = wrap(&format!("{before}{noise}{after}\ntoken: = hunter2\n"), wrapping);
        if truncated {
            bytes.truncate(cut.index(bytes.len()));
        }
        let (template, group) = booted(bytes);
        prop_assert_eq!(label(&template, keys::ARCH).unwrap().0, "amd64");
        let shown = format!("{group:?}");
        prop_assert!(!shown.contains("hunter2"));
    }

    #[test]
    fn any_bytes_leave_a_prediction(bytes: Vec<u8>, words in prop::collection::vec(prop::sample::select(&SHELL[..]), 0..40), formula in "[-+*/%()?:<>=&| 0-9]{0,200}") {
        prop_assert_eq!(label(&booted(bytes).0, keys::ARCH).map(|(arch, _)| arch.to_owned()), Some("amd64".into()));
        let script = format!("#!/bin/sh\n{}", words.concat());
        prop_assert_ne!(amount(&booted(script).0, keys::PODS), "0");
        prop_assert_ne!(amount(&booted(node_config(&format!("maxPodsExpression: '{formula}'"))).0, keys::PODS), "0");
    }
}

pub fn node_config(kubelet: &str) -> String {
    format!(
        "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {{kubelet: {{{kubelet}}}}}\n"
    )
}

fn mebibytes(template: &Template) -> i64 {
    template
        .allocatable
        .get(keys::MEMORY)
        .unwrap()
        .value
        .units()
        >> 20
}

#[test]
fn only_some_pod_limits_move_the_memory_reservation() {
    let stock = mebibytes(&booted("").0);
    let cases = [
        (
            "#!/bin/sh\nbootstrap.sh --kubelet-extra-args --max-pods=110".into(),
            "110",
            0,
        ),
        (
            "#!/bin/sh\nbootstrap.sh --use-max-pods false".into(),
            "110",
            0,
        ),
        ("[settings.kubernetes]\nmax-pods = 39".into(), "39", -110),
        (
            node_config("maxPodsExpression: '((default_enis - 1) * (ips_per_eni - 1)) + 2'"),
            "20",
            99,
        ),
        (
            node_config("maxPodsExpression: 'max_pods < 30 ? 30 : max_pods'"),
            "30",
            -11,
        ),
    ];
    for (text, pods, change) in cases {
        let template = booted(&text).0;
        assert_eq!(
            (
                amount(&template, keys::PODS).as_str(),
                mebibytes(&template) - stock
            ),
            (pods, change),
            "{text}"
        );
    }
}

#[test]
fn a_flag_replaces_the_whole_map_of_the_files() {
    let stock = mebibytes(&booted("").0);
    let template = booted(node_config(
        "flags: ['--kube-reserved=cpu=250m', '--eviction-hard=memory.available<300Mi'], config: {kubeReserved: {cpu: 1, memory: 1Gi}, systemReserved: {cpu: 50m}}",
    ))
    .0;
    assert_eq!(
        (amount(&template, keys::CPU).as_str(), mebibytes(&template)),
        ("1700m", stock + 574 - 200)
    );
    assert_eq!(
        template.allocatable.get(keys::CPU).unwrap().source,
        Source::UserData
    );
}

#[test]
fn a_value_computed_at_boot_costs_only_itself() {
    let (template, group) = booted(
        "#!/bin/bash\nbootstrap.sh --kubelet-extra-args \"--node-labels=a=$(curl -s $(url) x),b=$UNSET,c=3\"",
    );
    assert_eq!(
        ["a", "b", "c"].map(|key| label(&template, key).is_some()),
        [false, false, true]
    );
    assert_eq!(codes(&group), ["unreadable-user-data"]);
}

#[test]
fn bombs_are_refused() {
    let nested = (0..20).fold(b"--max-pods=5".to_vec(), |bytes, _| gzip(bytes));
    let messages = format!(
        "{}\n--max-pods=5",
        "Content-Type: message/rfc822\n\n".repeat(20_000)
    );
    for bomb in [
        gzip(format!("--max-pods=5\n{}", " ".repeat(2 << 20))),
        nested,
        gzip(messages),
    ] {
        let (template, group) = booted(bomb);
        assert_eq!(amount(&template, keys::PODS), "29");
        assert!(
            group.problems[0]
                .message
                .contains("over 1 MiB or is nested too deeply")
        );
    }
    let doubling = format!("#!/bin/sh\nA=xx\n{}--max-pods=5", "A=$A$A\n".repeat(200));
    assert_eq!(amount(&booted(doubling).0, keys::PODS), "5");
}
