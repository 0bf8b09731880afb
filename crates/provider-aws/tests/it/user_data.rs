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

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn multipart(parts: &[(&str, &str)]) -> String {
    let parts: String = parts
        .iter()
        .map(|(headers, body)| format!("--//\nContent-Type: {headers}\n\n{body}\n"))
        .collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n{parts}--//--\n")
}

/// Each says `KEY=VALUE`, the taint `dedicated=x:NoSchedule` and a limit of `PODS`.
const FORMS: [&str; 7] = [
    "#!/bin/bash\n# --max-pods=1\n/etc/eks/bootstrap.sh demo --use-max-pods false \\\n  --kubelet-extra-args '--node-labels=KEY=VALUE --register-with-taints=dedicated=x:NoSchedule --max-pods=PODS'\n",
    "#!/bin/bash\r\nL=\"KEY=VALUE\"\r\nexport ARGS=\"--node-labels $L --max-pods PODS\"\r\n/etc/eks/bootstrap.sh demo --kubelet-extra-args \"${ARGS} --register-with-taints=\\\"dedicated=x:NoSchedule\\\"\"\r\n",
    "---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {maxPods: 1}\n    flags: ['--node-labels=KEY=VALUE']\n---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config:\n      maxPods: PODS\n      registerWithTaints: [{key: dedicated, value: x, effect: NoSchedule}]\n",
    "[settings.kubernetes]\nmax-pods = PODS\n[settings.kubernetes.node-labels]\n\"KEY\" = \"VALUE\"\n[settings.kubernetes.node-taints]\ndedicated = [\"x:NoSchedule\"]\n",
    "<powershell>\n& $Script -EKSClusterName demo `\n -KubeletExtraArgs '--node-labels=KEY=VALUE --register-with-taints=dedicated=x:NoSchedule --max-pods=PODS' 3>&1\n</powershell>",
    "#cloud-config\nwrite_files:\n- path: /etc/eksctl/kubelet.env\n  content: |-\n    NODE_LABELS=KEY=VALUE\n    NODE_TAINTS=dedicated=x:NoSchedule\n    MAX_PODS=PODS\n",
    "#cloud-config\nruncmd:\n- [/etc/eks/bootstrap.sh, demo, --kubelet-extra-args, '--node-labels=KEY=VALUE --register-with-taints=dedicated=x:NoSchedule --max-pods=PODS']\n",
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
        _ => multipart(&[(
            "application/gzip\nContent-Transfer-Encoding: base64",
            &STANDARD.encode(gzip(text)),
        )])
        .into(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_form_reads_alike_in_every_wrapping(
        form in 0..FORMS.len(), wrapping in 0..5u8, key in "(example\\.com/)?[a-z]{1,8}", value in "([a-z0-9][a-z0-9._-]{0,8}[a-z0-9])?", pods in 2..500u32,
    ) {
        let text = FORMS[form].replace("KEY", &key).replace("VALUE", &value).replace("=PODS", &format!("={pods}")).replace(" PODS", &format!(" {pods}"));
        let (template, group) = booted(wrap(&text, wrapping));
        prop_assert_eq!(label(&template, &key), Some((value.as_str(), Source::UserData)));
        prop_assert_eq!(taints(&template), ["dedicated=x:NoSchedule"]);
        prop_assert_eq!(amount(&template, keys::PODS), pods.to_string());
        prop_assert_eq!(&group.problems, &[]);
    }

    #[test]
    fn damage_costs_no_other_fact_and_leaks_no_secret(
        form in 0..FORMS.len(), wrapping in 0..5u8, at in any::<prop::sample::Index>(), noise in "[$`{}()\\[\\]\"'\\\\:=,#&*\n é-]{0,12}", cut in any::<prop::sample::Index>(), truncated: bool,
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
    fn any_bytes_leave_a_prediction(bytes: Vec<u8>, formula in "[-+*/%()?:<>=&| 0-9]{0,200}") {
        prop_assert_eq!(amount(&booted(bytes).0, keys::CPU), "1930m");
        prop_assert_ne!(amount(&booted(node_config(&format!("maxPodsExpression: '{formula}'"))).0, keys::PODS), "0");
    }
}

fn node_config(kubelet: &str) -> String {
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
fn reservations_replace_the_defaults_and_flags_beat_files() {
    let stock = mebibytes(&booted("").0);
    let template = booted(node_config(
        "flags: ['--kube-reserved=cpu=250m', '--eviction-hard=memory.available<300Mi'], config: {kubeReserved: {cpu: 1, memory: 1Gi}, systemReserved: {cpu: 50m}}",
    ))
    .0;
    assert_eq!(
        (amount(&template, keys::CPU).as_str(), mebibytes(&template)),
        ("1700m", stock + 574 - 1024 - 200)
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
