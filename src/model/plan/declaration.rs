//! A check as a repository or a caller wrote it: the same on every machine, which is what a policy pins.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Environment};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Declaration {
    pub argv: Vec<String>,
    pub cwd: String,
    pub env: Environment,
    pub ok_exit_codes: Vec<u8>,
    pub setup: Vec<Vec<String>>,
    pub services: Vec<DeclaredService>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredService {
    pub argv: Vec<String>,
    pub ready: Vec<String>,
}

impl Declaration {
    pub fn commands(&self) -> impl Iterator<Item = &Vec<String>> {
        let services = self.services.iter().flat_map(|service| [&service.argv, &service.ready]);
        self.setup.iter().chain(services).chain([&self.argv])
    }
}

impl Check {
    pub fn declaration(&self) -> Declaration {
        let services = self.services.iter().map(|service| (service.start.argv.clone(), service.ready.argv.clone()));
        self.declared.clone().unwrap_or_else(|| Declaration {
            argv: self.argv.clone(),
            cwd: self.cwd.clone(),
            env: self.env.clone(),
            ok_exit_codes: self.ok_exit_codes.clone(),
            setup: self.setup.iter().map(|step| step.argv.clone()).collect(),
            services: services.map(|(argv, ready)| DeclaredService { argv, ready }).collect(),
        })
    }
}
