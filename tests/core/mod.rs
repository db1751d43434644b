//! The loop, the journal and the commands that read it.
