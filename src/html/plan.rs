//! A plan, in the same words as at a terminal, so that no door shows less of it than another.

use maud::{Markup, html};

use super::{badge, check, safe};
use crate::model::{outcome::Outcome, run::PlanView};

/// `description` is the whole plan, as safe text.
pub fn plan(PlanView { plan, origin }: &PlanView, description: &str) -> Markup {
    html! {
        p.subject { (safe(&origin.source)) " at " code { (format!("{:.12}", plan.commit)) } }
        @if !plan.checks.is_empty() { section {
            h2 { "Checks" }
            @for it in &plan.checks { article.card {
                (check::heading(&it.name, Some(it), &html! { @if it.blocked.is_some() { (badge(&Outcome::Blocked)) } }))
                (check::command(&it.argv))
            } }
        } }
        section {
            h2 { "The whole plan" }
            p.meaning { "An approval covers all of this, and nothing else. Its digest is " code { (plan.digest()) } "." }
            div.card.whole { @for line in description.trim_end().lines() { div { (line) } } }
        }
    }
}
