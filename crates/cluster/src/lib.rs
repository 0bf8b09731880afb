//! Kubernetes in (convert on arrival) and out (taint, evict, events, lease).
