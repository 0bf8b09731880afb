//! The trait a backend implements, and its conformance suite.
