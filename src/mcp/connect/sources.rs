//! What an account's agent does with its own folders: sends a commit to the service, and publishes the receipt.

use countersign_format::{
    error::{Code, Error, Result},
    run::RunView,
};
use countersign_host::files::utf8;
use countersign_planner::PlanRequest;
use countersign_records::publish::Published;
use countersign_source::Access;
use serde_json::{Map, Value};

use super::Adapter;
use crate::mcp::{execution::disabled, publishing::Publish};

impl Adapter {
    /// To the owner's agent, `.` is its own first root, where the service would take its own: another repository.
    pub(super) fn with_whole_source(&self, mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
        if let Some(Value::String(source)) = arguments.get_mut("source").filter(|_| self.client.is_an_accounts()) {
            *source = utf8(&self.access()?.local_folder(source)?)?;
        }
        Ok(arguments)
    }

    /// A visitor's agent touches no local file.
    pub(super) fn access(&self) -> Result<Access> {
        if !self.client.is_an_accounts() {
            let hint = "Download the receipt from the service, and give it to `countersign verify`.";
            return Err(Error::new(Code::NotPermitted, "a visitor's server reads no local repository", hint));
        }
        Ok(Access::Agent { roots: self.roots.clone(), hosts: Vec::new() })
    }

    pub(super) fn inspect(&self, request: PlanRequest) -> Result<Value> {
        if !self.client.is_an_accounts() {
            return self.client.plan_by_name(&request);
        }
        serde_json::to_value(self.client.plan(request, &self.access()?)?).map_err(Error::storage)
    }

    pub(super) fn publish(&self, request: &Publish) -> Result<Published> {
        let (access, id) =
            (self.execution_enabled.then(|| self.access()).ok_or_else(disabled)??, request.run_id.parse()?);
        let bundle = self.client.bundle(&id, false)?;
        request.perform(
            bundle,
            self.client.folder_of(&self.client.get::<RunView>(&format!("/v1/runs/{id}"))?.source),
            &access,
        )
    }
}
