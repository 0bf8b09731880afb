//! The vocabulary: resources, pod shapes, nodes, groups, templates and reasons.
