//! The scenario file, the virtual-time rig and the promise checker.
