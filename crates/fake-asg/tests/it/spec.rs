use plimsoll_fake_asg::{CloudEvent, CloudSpec};

fn problem(text: &str) -> String {
    match serde_saphyr::from_str::<CloudSpec>(text) {
        Ok(spec) => spec.check().unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn mistakes_are_named() {
    for (group, named) in [
        (
            "launchTemplate: {instanceTyp: m5.large}",
            "unknown field `instanceTyp`",
        ),
        (
            "launchTemplate: {instanceType: m5.huge}",
            "`m5.huge` is not built in",
        ),
        (
            "launchTemplate: {image: 'resolve:ssm:/x'}",
            "image `resolve:ssm:/x`",
        ),
        (
            "launchTemplate: {node: {taints: [a=b]}}",
            "`a=b` is not a taint",
        ),
        (
            "launchTemplate: shared",
            "groups.pool: `shared` is not in `launchTemplates`",
        ),
        ("launchTemplate: []", "it has no versions"),
        ("launchTemplateVersion: 2", "has no version 2"),
        ("zones: [us-east-1a]", "zone `us-east-1a` is not one of"),
        ("min: 3, max: 2", "min 3 is above max 2"),
        ("desired: 11", "desired 11 is not between"),
        ("max: 4000000000", "instances that a group can have"),
        ("terminateHook: 30", "`30` is not a duration"),
    ] {
        let problem = problem(&format!("groups: {{pool: {{{group}}}}}"));
        assert!(problem.contains(named), "{group}: {problem}");
    }
    assert!(problem("groups: {a_b: {}, A-b: {}}").contains("no name of their own"));
    assert!(problem("version: 2").contains("reads version 1"));
}

#[test]
fn events_are_checked_before_they_are_due() {
    let spec: CloudSpec = serde_saphyr::from_str("groups: {pool: {}}").unwrap();
    for (event, named) in [
        ("noCapacity: {group: poll}", "there is no `poll`"),
        ("setDesired: {group: pool}", "either `to` or `by`"),
        (
            "newTemplateVersion: {group: pool, template: {image: ami-1}}",
            "image `ami-1`",
        ),
    ] {
        let event: CloudEvent = serde_saphyr::from_str(event).unwrap();
        assert!(
            spec.check_event(&event)
                .unwrap_err()
                .to_string()
                .contains(named),
            "{event:?}"
        );
    }
}

/// A failing random run is saved as a scenario.
#[test]
fn a_spec_reads_back_as_it_was_written() {
    let text = "groups: {pool: {terminateHook: 90s, launchTemplate: {node: {labels: {a: '1.10'}, taints: ['a:NoSchedule']}}}}";
    let spec: CloudSpec = serde_saphyr::from_str(text).unwrap();
    let written = serde_saphyr::to_string(&spec).unwrap();
    assert_eq!(serde_saphyr::from_str::<CloudSpec>(&written).unwrap(), spec);
}
