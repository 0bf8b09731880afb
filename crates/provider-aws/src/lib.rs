//! Auto Scaling groups: discovery, predicting the next node, safe writes.
