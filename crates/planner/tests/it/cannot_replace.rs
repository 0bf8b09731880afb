//! Groups whose provider can terminate an instance only by shrinking.

use plimsoll_model::{GroupDetails, NodeEdit, Removal};
use plimsoll_planner::{Action, Inputs, Options, Outcome, Planner, Settings};

use crate::world::*;

/// How instances are terminated over half an hour, in which every edit of a node succeeds.
fn removals(world: &mut World, cannot_replace: bool) -> Vec<Removal> {
    let mut details = GroupDetails::default();
    details.cannot_replace = cannot_replace;
    let (details, groups) = ([("a".into(), details)].into(), world.shared_groups());
    let mut removals = Vec::new();
    for _ in 0..180 {
        let mut inputs = Inputs::new(&world.cluster, &groups, world.now);
        inputs.group_details = &details;
        for action in world.planner.decide(inputs).plan.actions {
            if let Action::EditNode { node, edits } = &action {
                let node = world.cluster.nodes.get_mut(node).unwrap();
                for edit in edits {
                    if let NodeEdit::AddTaint(taint) = edit {
                        node.taints = node.taints.iter().chain([taint]).cloned().collect();
                    }
                }
            }
            match &action {
                Action::Terminate(termination) => removals.push(termination.removal),
                _ => world.planner.record(&action, &Outcome::Done, world.now),
            }
        }
        world.wait(10);
    }
    removals
}

#[test]
fn an_instance_that_never_registers_takes_its_unit_with_it_down_to_the_minimum() {
    for (cannot_replace, min, expected) in [
        (false, 0, &[Removal::Replace][..]),
        (true, 0, &[Removal::Shrink]),
        (true, 1, &[]),
    ] {
        let mut world = World::new([group("a", 2, &["z"])]);
        world.once_had_a_node("a");
        (world.group("a").min, world.group("a").desired) = (min, 1);
        world.start_instance("a", "z");
        assert_eq!(removals(&mut world, cannot_replace), expected);
        let problems = &world.planner.report().groups[0].problems;
        let is_reported = problems.iter().any(|it| it.code == "cannot-replace");
        assert_eq!(is_reported, expected.is_empty());
    }
}

#[test]
fn a_dead_node_at_the_minimum_is_not_drained_for_a_replacement_that_cannot_be_made() {
    for (cannot_replace, expected) in [(false, &[Removal::Replace][..]), (true, &[])] {
        let mut world = World::new([group("a", 2, &["z"])]);
        let mut options = Options::default();
        options.replacement.repair = true;
        world.planner = Planner::with_options(Settings::default(), options, Default::default(), 1);
        (0..9).for_each(|_| _ = world.add_full_node("a", "z"));
        let dead = world.join("a", "z").name.clone();
        world.group("a").desired += 1;
        world.wait(3600);
        let node = world.cluster.nodes.get_mut(&dead).unwrap();
        (node.ready, node.ready_changed) = (false, world.now);
        (world.group("a").min, world.group("a").max) = (10, 10);
        assert_eq!(removals(&mut world, cannot_replace), expected);
    }
}
