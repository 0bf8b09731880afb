//! Plays the kubelet for fake instances on a real API server.
