//! Runs what a `Grant` allows, one sandbox for each check, and has the receipt signed.

mod capture;
mod check;
mod collect;
mod comparison;
mod earlier;
mod executor;
mod judge;
mod lanes;
mod layers;
mod reach;
mod recorder;
mod results;

use std::{thread, time::Duration};

use countersign_format::{
    approval::{Approval, Channel, Role},
    error::Result,
    plan::Plan,
    units::MIB,
};
use countersign_store::{
    Store,
    database::{Callers, Completion, OWNER},
    downloads,
    shelf::Shelf,
};

use self::{
    check::Ground,
    comparison::Comparison,
    earlier::Earlier,
    lanes::{Lanes, Turn},
    layers::Supplies,
    reach::Reckoning,
    recorder::{NotAdmitted, Recorder},
};
pub use self::{executor::Executor, recorder::Means};
use crate::{
    Observer,
    gate::Grant,
    interface::Progress,
    receipt::{Finished, Observed, SignedReceipt},
    vetting::Inputs,
};

/// The results exist only in memory until the receipt is stored, so a store that fails gets more chances.
const RECEIPT_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(6)];

/// Uses the grant up. Whatever happens to the checks, the run gets its receipt, unless the store fails.
pub fn run(grant: Grant, means: &Means<'_>, observer: &mut (dyn Observer + Send)) -> Result<SignedReceipt> {
    let (plan, inputs, approval, key, pool) = grant.into_parts();
    let mut recorder = Recorder::new(approval.run_id.clone(), means, observer);
    let observed = match recorder.wait_for_room(&plan) {
        Ok(()) => observe(&plan, inputs, &approval, pool.is_some(), means, &mut recorder),
        Err(NotAdmitted { outcome, why }) => Observed::nothing(&plan, outcome, &why),
    };
    let (unsaved, finished) = (recorder.into_unsaved(), Finished { plan, approval, key, pool, observed });

    let mut warn = |message: String| observer.tell(Progress::Warning(message));
    let mut signed = finished.sign(means.store, &unsaved);
    for pause in RECEIPT_PAUSES {
        let Err(why) = &signed else { break };
        warn(format!("the receipt of run {} is not stored yet, so trying again: {why}", finished.approval.run_id));
        thread::sleep(pause);
        signed = finished.sign(means.store, &unsaved);
    }
    let signed = signed?;

    if finished.observed.layers.iter().any(|layer| !layer.stages.is_empty()) {
        let _ = Shelf::of_layers(means.vetting.home).and_then(|shelf| shelf.trim(means.config.max_layers_mib * MIB));
        downloads::trim(means.vetting.home, means.config.max_downloads_mib * MIB);
    }
    if signed.completion == Completion::NoRoomForLogs {
        warn("the disk is full: the receipt was stored, and some output was not".to_owned());
    }
    for dropped in means.store.drop_logs_over(means.config.max_logs_mib * MIB).unwrap_or_default() {
        warn(format!("the output of run {dropped} was dropped to stay under max_logs_mib; its receipt is kept"));
    }
    Ok(signed)
}

fn observe(
    plan: &Plan,
    inputs: Inputs,
    approval: &Approval,
    is_a_fleets: bool,
    means: &Means<'_>,
    recorder: &mut Recorder<'_>,
) -> Observed {
    let Inputs { source, dependencies, trials } = inputs;
    let mut supplies = Supplies::new(plan, dependencies, is_guarded(approval, means.store), means.executor);
    if is_a_fleets {
        supplies.take_stored_layers();
    }
    let ground = Ground { tree: &source, is_a_trial: false };
    let own: Vec<Turn<'_>> = plan.checks.iter().map(|check| Turn { check, ground }).collect();

    let (mut reckoning, mut checks) = (Reckoning::of(plan), Vec::new());
    for (check, (result, reach)) in plan.checks.iter().zip(Lanes::run(plan, &own, &mut supplies, recorder)) {
        reckoning.add(check, &result, reach);
        checks.push(result);
    }
    let mut observed = Observed { checks, gaps: reckoning.into_gaps(), ..Observed::default() };

    // A visitor's receipt tells nothing of other runs.
    let earlier = Earlier { means, is_hidden: Role::of(approval) == Role::Visitor };
    Comparison { plan, source: &source, trees: &trials, earlier, supplies: &mut supplies, recorder }
        .add_to(&mut observed);
    means.executor.stand_down();
    Observed { layers: supplies.into_results(), ..observed }
}

/// Whether its downloads are kept from private addresses. What a caller of the service asked for always is,
/// wherever it was approved. The operator's own run is not, also if a passkey approved it on a page, or it came over SSH.
fn is_guarded(approval: &Approval, store: &Store) -> bool {
    let is_in_person = matches!(approval.channel, Channel::Terminal | Channel::McpElicitation);
    match store.caller_of(&approval.run_id) {
        Ok(None) => !is_in_person && !approval.approver_authenticated,
        Ok(Some((caller, _))) => caller != OWNER,
        Err(_) => true,
    }
}
