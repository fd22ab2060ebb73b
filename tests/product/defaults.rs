//! What must hold with no option given.

mod command_line;
mod git_settings;
mod mcp_hosts;
mod tracked_policy;
