//! Who is calling: a visitor at one of the doors, or one of the owner's accounts at the socket.

use countersign_format::{
    approval::Channel,
    error::{Code, Error, Result},
    json::word,
};
use countersign_host::output::warn;
use countersign_store::{config::ServiceConfig, database::OWNER};
use jiff::Timestamp;
use nix::unistd::{Uid, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Service;

/// A visitor at one door is a stranger at every other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Door {
    #[default]
    Rest,
    /// Only the web page opens its sessions, so that a receipt that says `web` means it.
    #[serde(skip_deserializing)]
    Web,
    Mcp,
    /// No session can be opened for it: the bot knows its users from Telegram.
    #[serde(skip_deserializing)]
    Telegram,
}

#[derive(Debug, Clone)]
pub struct Caller {
    /// What the store knows them by. It is no secret, and no use as a credential.
    pub(super) id: String,
    pub(super) role: Role,
}

#[derive(Debug, Clone)]
pub(super) enum Role {
    Visitor {
        door: Door,
        until: Option<Timestamp>,
    },
    /// May ask for runs. Its word approves nothing.
    Agent,
    /// May answer what others asked for.
    Approver,
    /// The service's own account, over SSH. It could read the key.
    Owner,
}

pub(super) struct Accounts {
    agents: Vec<u32>,
    approvers: Vec<u32>,
}

impl Caller {
    /// The door vouches for `name`: it comes from a cookie that was checked, or from Telegram's own report of the sender.
    pub fn visitor(door: Door, name: &str, until: Option<Timestamp>) -> Self {
        Self { id: format!("{}:{name}", word(&door)), role: Role::Visitor { door, until } }
    }

    pub(crate) fn owner() -> Self {
        Self { id: OWNER.to_owned(), role: Role::Owner }
    }

    /// None for an account.
    pub fn door(&self) -> Option<Door> {
        if let Role::Visitor { door, .. } = self.role { Some(door) } else { None }
    }

    pub fn is_visitor(&self) -> bool {
        self.door().is_some()
    }

    pub(super) fn is_approver(&self) -> bool {
        matches!(self.role, Role::Approver | Role::Owner)
    }

    pub(super) fn is_the_owner(&self) -> bool {
        matches!(self.role, Role::Owner)
    }

    /// Whether that is the source of a commit that this account has sent.
    pub(super) fn has_sent(&self, source: &str) -> bool {
        source.strip_prefix(&self.id).is_some_and(|rest| rest.starts_with(':'))
    }

    /// But for the owner's, these are channels that a stranger can answer on. Without the signature of one of the operator's
    /// allowed signers, the gate gives them only the visitor key.
    pub(super) fn channel(&self) -> Channel {
        match self.door() {
            Some(Door::Web) => Channel::Web,
            Some(Door::Telegram) => Channel::Telegram,
            None if self.is_the_owner() => Channel::McpElicitation,
            Some(Door::Rest | Door::Mcp) | None => Channel::Rest,
        }
    }

    /// For a receipt, which is public: a visitor is not named.
    pub(super) fn described(&self) -> String {
        self.door().map_or_else(|| self.id.clone(), |door| format!("{} visitor", word(&door)))
    }
}

impl Service {
    /// `uid` is the kernel's report of who connected to the socket.
    pub fn account(&self, uid: u32) -> Result<Caller> {
        let role = match &self.accounts {
            Accounts { agents, .. } if agents.contains(&uid) => Role::Agent,
            Accounts { approvers, .. } if approvers.contains(&uid) => Role::Approver,
            _ => {
                return Err(Error::new(
                    Code::NotPermitted,
                    format!("uid {uid} may not use this service"),
                    "The operator can list the account in `service.agents` or `service.approvers`.",
                ));
            }
        };
        Ok(Caller { id: format!("uid:{uid}"), role })
    }
}

impl Accounts {
    pub fn look_up(settings: &ServiceConfig) -> Result<Self, String> {
        let uid = |name: &String| {
            let known = name.parse().ok().or_else(|| Some(User::from_name(name).ok()??.uid.as_raw()));
            known.ok_or_else(|| format!("service lists the account \"{name}\", which does not exist"))
        };
        let uids = |names: &[String]| names.iter().map(uid).collect::<Result<Vec<u32>, _>>();
        let (agents, approvers) = (uids(&settings.agents)?, uids(&settings.approvers)?);
        if let Some(both) = agents.iter().find(|agent| approvers.contains(agent)) {
            return Err(format!(
                "uid {both} is in service.agents and service.approvers, so the agent could approve; \
                 keep it an agent, and approve from it with `countersign approve --connect --sign`"
            ));
        }
        if agents.iter().any(|&agent| agent == 0 || Uid::from_raw(agent) == Uid::effective()) {
            warn("service.agents lists root or the service's own account, which can read the key");
        }
        Ok(Self { agents, approvers })
    }
}
