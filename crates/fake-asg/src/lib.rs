//! A faithful, seeded Auto Scaling service with faults, speaking AWS's protocol.
