//! Pins shared features so that the AWS SDK is built once, whichever crate is selected.
