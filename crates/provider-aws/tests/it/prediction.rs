use plimsoll_model::{ObjectKey, Quantity, Source, keys};
use plimsoll_provider::{Fence, Provider};
use plimsoll_provider_aws::Options;

use crate::rig::*;

const ADDRESSES: &str = "vpc.amazonaws.com/PrivateIPv4Address";

fn types(rig: &Rig, group: &str) -> Vec<(String, u32)> {
    let launch = rig.group(group).launch.clone();
    launch
        .machines
        .iter()
        .map(|machine| (machine.machine_type.to_string(), machine.weight))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn predictions_match_the_nodes_that_the_fake_boots() {
    let rig = Rig::new(
        "
launchConfigurations: {old: {instanceType: c5.2xlarge}}
groups:
  plain: {zones: [eu-central-1a, eu-central-1c]}
  arm: {launchTemplate: {instanceType: m6g.large}}
  gpu: {launchTemplate: {instanceType: g4dn.xlarge, disks: [{sizeGiB: 200}]}}
  legacy: {launchConfiguration: old}
  windows: {launchTemplate: {image: ami-windows}}
  managed:
    launchTemplate: {instanceType: m5.xlarge}
    managedNodeGroup: {labels: {team: x}, taints: ['dedicated:NoSchedule']}
",
    )
    .await;
    for group in rig.provider.groups() {
        let nodes = rig.cloud.next_nodes(group.id.as_str());
        assert_eq!(nodes.len(), group.launch.zones.len());
        for (node, zone) in nodes
            .iter()
            .map(|kubelet| kubelet.node())
            .zip(&group.launch.zones)
        {
            let template = &group.launch.machines[0].template;
            for (key, real) in node["metadata"]["labels"].as_object().unwrap() {
                let predicted = template
                    .labels
                    .get(key)
                    .or(zone.labels.get(key))
                    .map(|fact| fact.value.as_str());
                let unknowable = [
                    keys::HOSTNAME,
                    "k8s.io/cloud-provider-aws",
                    "node.kubernetes.io/windows-build",
                ]
                .contains(&key.as_str());
                assert!(
                    unknowable || predicted == real.as_str(),
                    "{}: {key} is {real}, not {predicted:?}",
                    group.id
                );
            }
            for (name, real) in node["status"]["allocatable"].as_object().unwrap() {
                let real: Quantity = real.as_str().unwrap().parse().unwrap();
                let predicted = template
                    .allocatable
                    .get(name)
                    .map_or(Quantity::ZERO, |fact| fact.value);
                let tolerance = if name == keys::MEMORY { 0.04 } else { 1e-6 };
                let close = predicted == real || (predicted.share_of(real) - 1.0).abs() < tolerance;
                assert!(close, "{}: {name} is {real}, not {predicted}", group.id);
            }
        }
    }
    assert_eq!(taints(&rig.template("managed")), ["dedicated=:NoSchedule"]);
}

#[tokio::test(start_paused = true)]
async fn managed_groups_cap_the_pod_limit() {
    let rig = Rig::new(
        "
instanceTypes: {z9.huge: {vcpus: 96, enis: 15, ipsPerEni: 50}}
groups:
  a: {managedNodeGroup: {}, launchTemplate: {instanceType: m5.4xlarge}}
  b: {managedNodeGroup: {}, launchTemplate: {instanceType: z9.huge}}
",
    )
    .await;
    assert_eq!(
        ["a", "b"].map(|name| amount(&rig.template(name), keys::PODS)),
        ["110", "250"]
    );
}

#[tokio::test(start_paused = true)]
async fn windows_addresses_follow_the_config_map_and_tags() {
    let rig = Rig::new(
        "
groups:
  a: {managedNodeGroup: {amiType: WINDOWS_CORE_2022_x86_64}}
  tagged:
    launchTemplate: {image: ami-windows}
    tags: {k8s.io/cluster-autoscaler/node-template/resources/vpc.amazonaws.com/PrivateIPv4Address: '14'}
",
    )
    .await;
    assert_eq!(
        label(&rig.template("a"), keys::BETA_OS),
        Some(("windows", Source::ManagedGroup))
    );
    assert_eq!(
        label(&rig.template("a"), "node.kubernetes.io/windows-build")
            .unwrap()
            .0,
        "10.0.20348"
    );
    assert_eq!(
        [
            amount(&rig.template("a"), ADDRESSES),
            amount(&rig.template("tagged"), ADDRESSES)
        ],
        ["9", "14"]
    );
    for (switch, value, expected) in [
        ("enable-windows-prefix-delegation", "true", "144"),
        ("enable-windows-ipam", "false", "none"),
    ] {
        rig.provider.configure(
            &ObjectKey::new("kube-system", "amazon-vpc-cni"),
            &[(switch.into(), value.into())].into(),
        );
        assert_eq!(amount(&rig.template("a"), ADDRESSES), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn versions_resolve_and_date_the_instances() {
    let rig = Rig::new(
        "
launchTemplates:
  t: [{instanceType: m5.large}, {instanceType: m5.xlarge, default: true}, {instanceType: m5.2xlarge}]
groups:
  a: {launchTemplate: t, instances: [{launchTemplateVersion: 1}, {}]}
  default: {launchTemplate: t, launchTemplateVersion: $Default}
  first: {launchTemplate: t, launchTemplateVersion: '1'}
",
    )
    .await;
    assert_eq!(
        ["a", "default", "first"].map(|name| types(&rig, name)[0].0.clone()),
        ["m5.2xlarge", "m5.xlarge", "m5.large"]
    );
    let current = |rig: &Rig| {
        rig.a()
            .instances
            .iter()
            .filter(|instance| instance.launch == Some(rig.a().launch.id.clone()))
            .count()
    };
    assert_eq!(current(&rig), 1);
    assert_eq!(rig.restarted().await.a().launch.id, rig.a().launch.id);
    rig.event("newTemplateVersion: {group: a, template: {instanceType: m5.2xlarge}}");
    rig.observe().await;
    assert_eq!(current(&rig), 0);
}

#[tokio::test(start_paused = true)]
async fn an_image_alias_resolves_or_is_reported() {
    for (denied, os, problems) in [
        (false, ("windows", Source::Image), 0),
        (true, ("linux", Source::Assumed), 1),
    ] {
        let rig = Rig::new(&format!(
            "{{quirks: {{resolveAliasDenied: {denied}}}, ssmParameters: {{p: ami-windows}}, groups: {{a: {{min: 1, launchTemplate: {{image: 'resolve:ssm:p'}}}}}}}}"
        ))
        .await;
        assert_eq!(
            (label(&rig.template("a"), keys::OS), rig.a().problems.len()),
            (Some(os), problems)
        );
        assert_eq!(rig.a().instances[0].launch, Some(rig.a().launch.id.clone()));
        let fixes: Vec<_> = rig
            .provider
            .problems()
            .into_iter()
            .map(|problem| problem.fix)
            .collect();
        assert_eq!(fixes, ["allow ssm:GetParameters"][..problems]);
    }
}

#[tokio::test(start_paused = true)]
async fn mixed_and_attribute_based_groups_list_every_type() {
    let account = "
groups:
  a:
    instances: [{instanceType: m5.2xlarge}, {instanceType: m5.2xlarge}, {instanceType: m5.4xlarge}]
    mixedInstancesPolicy:
      overrides: [{instanceType: m5.2xlarge, weightedCapacity: 1}, {instanceType: m5.4xlarge, weightedCapacity: 2}]
  unlike: {mixedInstancesPolicy: {overrides: [{instanceType: m5.large}, {instanceType: m5.xlarge}]}}
  wanted:
    desiredCapacityType: vcpu
    mixedInstancesPolicy:
      overrides:
        - instanceRequirements: {vcpuCount: {min: 2, max: 4}, memoryMiB: {min: 8192}, allowedInstanceTypes: ['m5.*']}
";
    for policy in [
        "",
        "deniedActions: ['ec2:GetInstanceTypesFromInstanceRequirements', 'ec2:DescribeInstanceTypes']",
    ] {
        let rig = Rig::new(&format!("{policy}{account}")).await;
        assert_eq!(
            types(&rig, "a"),
            [("m5.2xlarge".into(), 1), ("m5.4xlarge".into(), 2)]
        );
        assert_eq!(
            (rig.a().desired, rig.a().unfilled(), codes(&rig.a()).len()),
            (4, 0, 0)
        );
        assert_eq!(codes(&rig.group("unlike")), ["unlike-types"]);
        assert_eq!(
            types(&rig, "wanted"),
            [("m5.large".into(), 2), ("m5.xlarge".into(), 4)],
            "{policy}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_without_ec2_falls_back_and_names_each_action_once() {
    let policy =
        "deniedActions: ['ec2:DescribeLaunchTemplateVersions', 'ec2:DescribeInstanceTypes']";
    let rig = Rig::new(&format!(
        "{{{policy}, groups: {{a: {{min: 1}}, b: {{min: 1}}, empty: {{}}}}}}"
    ))
    .await;
    assert_eq!(
        (
            amount(&rig.template("a"), keys::PODS),
            types(&rig, "empty").len()
        ),
        ("29".into(), 0)
    );
    let fixes: Vec<_> = rig
        .provider
        .problems()
        .into_iter()
        .map(|problem| problem.fix)
        .collect();
    assert_eq!(
        fixes,
        [
            "allow ec2:DescribeInstanceTypes",
            "allow ec2:DescribeLaunchTemplateVersions"
        ]
    );

    let options = Options {
        static_instance_list: true,
        ..discovering()
    };
    let rig = Rig::with("groups: {a: {}}", options, Fence::open()).await;
    assert_eq!(
        (
            amount(&rig.template("a"), keys::PODS),
            rig.calls("DescribeInstanceTypes")
        ),
        ("29".into(), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_windows_group_is_not_taken_for_linux_while_its_image_is_being_retried() {
    let rig = Rig::new("groups: {a: {launchTemplate: {image: ami-windows}}}").await;
    rig.event("outage: {actions: [DescribeImages], for: 30s}");
    let rig = rig.restarted().await;
    assert_eq!(
        (rig.a().launch.machines.len(), codes(&rig.a())),
        (0, vec!["unreadable"])
    );
    pass(60).await;
    rig.observe().await;
    assert_eq!(
        (label(&rig.template("a"), keys::OS), codes(&rig.a())),
        (Some(("windows", Source::Image)), vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn prices_follow_the_market_and_the_tag() {
    let rig = Rig::new("groups: {a: {}, spot: {launchTemplate: {spot: true}}, tagged: {tags: {plimsoll.io/hourly-price: '0.5'}}}").await;
    assert_eq!(
        ["a", "spot", "tagged"].map(|name| rig.group(name).launch.machines[0].price.unwrap().0),
        [96_000, 33_600, 500_000]
    );
}
