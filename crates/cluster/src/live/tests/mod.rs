//! The live side against an API server in memory.
