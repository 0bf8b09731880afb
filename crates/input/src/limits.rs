//! The limits beyond which a file is refused.

/// A file that is read whole: a scenario, a configuration, or the output of the AWS CLI.
pub const FILE_BYTES: u64 = 512 << 20;

/// A file of Kubernetes objects, which is streamed. 150,000 pods as indented JSON are about 3 GiB.
pub const DUMP_BYTES: u64 = 16 << 30;

/// One object in such a file. An API server stores none above a few mebibytes.
pub const OBJECT_BYTES: u64 = 32 << 20;

/// Maps and lists inside one another.
pub const NESTING: usize = 100;

/// The values that YAML aliases may expand to.
pub const ALIASED_VALUES: usize = 1_000_000;

/// How much text aliases may add to a file.
pub const ALIASED_BYTES: usize = 64 << 20;
