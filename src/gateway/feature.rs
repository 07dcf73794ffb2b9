//! What only some gateways, or their exports, have.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// Many servers can count together. Without it, each counts alone.
    SharedCounts,
    /// `concurrent` rules can be written.
    RequestsInFlight,
    DryRun,
    /// A policy can be written as a patch for the user's own files.
    Patches,
    /// A request can be made to wait its turn.
    Queues,
    /// Its limits are exact only on one thread.
    Threads,
    /// A rule is a router, which takes requests from the user's own.
    Routers,
    /// The text has an address to listen on.
    Listener,
    /// The text has the address that accepted requests go to.
    Upstream,
    /// The user can name the key in the gateway's own variables.
    KeyVariables,
    /// A program of ours calls it. That program is given the trace's fields as they are, so nothing
    /// has to be found in an HTTP request.
    Caller,
}
