//! What the SDK makes of the replies. EC2's are held against an emulator by the contract test.

use aws_sdk_autoscaling::types::Filter;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{Rig, THREE_ZONES, describe};

#[tokio::test(start_paused = true)]
async fn groups_are_filtered_and_paged() {
    let rig = Rig::new(
        "{quirks: {shortPages: true}, groups: {a: {tags: {team: 'x<&y'}}, b: {}, c: {discoverable: false}}}",
    );
    let names = async |name: &str, value: &str| {
        let filter = Filter::builder().name(name).values(value).build();
        let pages = rig
            .client
            .describe_auto_scaling_groups()
            .filters(filter)
            .into_paginator();
        let groups = pages.items().send().try_collect().await.unwrap();
        groups
            .into_iter()
            .filter_map(|group| group.auto_scaling_group_name)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        names("tag-key", "k8s.io/cluster-autoscaler/demo").await,
        ["a", "b"]
    );
    assert_eq!(names("tag:team", "x<&y").await, ["a"]);
    let bad = rig
        .client
        .describe_auto_scaling_groups()
        .next_token("?")
        .send()
        .await
        .unwrap_err();
    assert!(describe(bad).starts_with("InvalidNextToken"));
}

#[tokio::test(start_paused = true)]
async fn a_mixed_policy_holds_the_template_and_the_requirements() {
    let wanted =
        "{vcpuCount: {min: 4, max: 4}, memoryMiB: {min: 16000}, excludedInstanceTypes: ['*a.*']}";
    let rig = Rig::pool(&format!(
        "desired: 1, mixedInstancesPolicy: {{overrides: [{{instanceRequirements: {wanted}}}]}}"
    ));
    let group = rig.read().await;
    assert_eq!(group.launch_template(), None);
    let template = group
        .mixed_instances_policy()
        .unwrap()
        .launch_template()
        .unwrap();
    assert_eq!(
        template.launch_template_specification().unwrap().version(),
        Some("$Latest")
    );
    let shown = template.overrides()[0].instance_requirements().unwrap();
    assert_eq!(shown.memory_mib().unwrap().min(), Some(16000));
    assert_eq!(group.instances()[0].instance_type(), Some("m5.xlarge"));
    assert_eq!(
        group.instances()[0].launch_template().unwrap().version(),
        Some("1")
    );
}

#[tokio::test(start_paused = true)]
async fn launch_instances_takes_a_zone_and_honours_its_token() {
    let rig = Rig::pool(&format!("suspendedProcesses: [AZRebalance], {THREE_ZONES}"));
    rig.apply("noCapacity: {afterLaunching: 2}");
    let call = rig
        .client
        .launch_instances()
        .auto_scaling_group_name("pool")
        .client_token("t");
    let no_zone = call.clone().requested_capacity(1).send().await.unwrap_err();
    assert!(describe(no_zone).starts_with("ValidationError"));
    let call = call
        .availability_zones("eu-central-1c")
        .requested_capacity(3);
    let reply = call.clone().send().await.unwrap();
    assert_eq!(
        reply.errors()[0].error_code(),
        Some("InsufficientInstanceCapacity")
    );
    assert_eq!(
        call.clone().send().await.unwrap().instances(),
        reply.instances()
    );
    assert_eq!((rig.zones(), rig.desired()), ("cc".into(), 2));
    let other = call.requested_capacity(1).send().await.unwrap_err();
    assert!(describe(other).starts_with("IdempotentParameterMismatch"));
}

#[tokio::test(start_paused = true)]
async fn a_managed_group_is_described_by_eks() {
    let rig = Rig::pool(
        "managedNodeGroup: {amiType: WINDOWS_CORE_2022_x86_64, labels: {a: b}, taints: ['os=win:NoExecute']}",
    );
    let call = aws_sdk_eks::Client::new(&rig.config)
        .describe_nodegroup()
        .cluster_name("demo");
    let group = call
        .clone()
        .nodegroup_name("pool")
        .send()
        .await
        .unwrap()
        .nodegroup
        .unwrap();
    assert_eq!(group.labels().unwrap()["a"], "b");
    assert_eq!(group.taints()[0].effect().unwrap().as_str(), "NO_EXECUTE");
    assert_eq!(
        rig.cloud.next_nodes("pool")[0].node()["metadata"]["labels"]["kubernetes.io/os"],
        "windows"
    );
    let missing = call.nodegroup_name("other").send().await.unwrap_err();
    assert!(
        missing
            .into_service_error()
            .is_resource_not_found_exception()
    );
}

#[tokio::test]
async fn it_answers_on_a_socket() {
    let rig = Rig::pool("");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    tokio::spawn(rig.cloud.clone().serve(listener));
    let body = "Action=SetDesiredCapacity&AutoScalingGroupName=pool&DesiredCapacity=2";
    let request = format!(
        "POST / HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.0 200"), "{reply}");
    assert_eq!(rig.desired(), 2);
}
