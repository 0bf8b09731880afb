use super::*;

fn pool(desired: i32, ids: &[&str]) -> [AutoScalingGroup; 1] {
    let instance = |id: &&str| {
        Instance::builder()
            .instance_id(*id)
            .availability_zone("eu-central-1a")
            .build()
    };
    let group = AutoScalingGroup::builder()
        .auto_scaling_group_name("pool")
        .desired_capacity(desired);
    [group
        .set_instances(Some(ids.iter().map(instance).collect()))
        .build()]
}

fn mirror_of(ids: &[&str]) -> Mirror {
    let account = Account::new(&serde_saphyr::from_str("groups: {pool: {}}").unwrap()).unwrap();
    Mirror::new(account, &pool(ids.len() as i32, ids), Timestamp::now())
}

fn victims(mirror: &mut Mirror) -> Vec<(String, Chooser)> {
    let victim = |entry: Entry| match entry.fact {
        Fact::Terminating {
            node, chosen_by, ..
        } => Some((node, chosen_by)),
        _ => None,
    };
    mirror
        .journal_from(0)
        .into_iter()
        .filter_map(victim)
        .collect()
}

#[test]
fn only_a_named_instance_counts_as_the_clients_choice() {
    let mut mirror = mirror_of(&["i-a", "i-b", "i-c"]);
    let named = Cause::Terminate {
        instance: "i-b".into(),
        decrement: true,
    };
    mirror.catch_up(&pool(2, &["i-a", "i-c"]), &named, Timestamp::now());
    let lowered = Cause::Set {
        group: "pool".into(),
        by: Writer::ClientSet,
    };
    mirror.catch_up(&pool(1, &["i-c"]), &lowered, Timestamp::now());
    let expected = [
        ("pool-2".into(), Chooser::Client { decrement: true }),
        (
            "pool-1".into(),
            Chooser::ScaleIn {
                lowered_by: Writer::ClientSet,
            },
        ),
    ];
    assert_eq!(victims(&mut mirror), expected);
}

#[test]
fn a_second_termination_is_recorded_and_the_first_is_not_mistaken_for_one() {
    let mut mirror = mirror_of(&["i-a"]);
    let named = Cause::Terminate {
        instance: "i-a".into(),
        decrement: false,
    };
    for _ in 0..2 {
        mirror.record_if_repeated(&named, Timestamp::now());
        mirror.catch_up(&pool(1, &["i-b"]), &named, Timestamp::now());
    }
    let journal = mirror.journal_from(0);
    let repeats = journal
        .iter()
        .filter(|it| matches!(it.fact, Fact::TerminatedAgain { .. }));
    assert_eq!((repeats.count(), victims(&mut mirror).len()), (1, 1));
}
