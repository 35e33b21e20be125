//! The reverts that an audit offers.

use driftscope_core::ReadOptions;
use driftscope_core::rules::{Finding, Remedy};
use driftscope_engine::Session;
use driftscope_engine::workflow::{Proposal, Request};

use super::{Scenario, no_terraform};

pub fn deep() -> ReadOptions {
    ReadOptions {
        deep: true,
        ..ReadOptions::default()
    }
}

/// Each finding that can be reverted, with the request for that.
pub async fn reverts(session: &mut Session) -> Vec<(Finding, Request)> {
    let with_request = |finding: Finding| {
        let mut offers = finding.fixes.iter();
        let offer = offers.find(|offer| matches!(offer.remedy, Remedy::Revert))?;
        let request = Request::Offer {
            stack: 0,
            finding: finding.id.clone(),
            offer: offer.id.clone(),
        };
        Some((finding, request))
    };
    let findings = session.analyse(&deep()).await.findings;
    findings.into_iter().filter_map(with_request).collect()
}

impl Scenario {
    /// The revert of a finding on the address, and that finding. A stray member goes before any other.
    pub async fn revert(&self, address: &str) -> (Proposal, Finding) {
        let workflow = self.workflow();
        let mut session = workflow.load().await.unwrap();
        let all = reverts(&mut session).await.into_iter();
        let (finding, request) = all
            .filter(|(finding, _)| finding.address.ends_with(address))
            .max_by_key(|(finding, _)| finding.rule.code == "stray-member")
            .expect("nothing can be reverted there");
        let proposal = workflow
            .propose(session, request, &deep(), no_terraform)
            .await;
        (proposal.unwrap(), finding)
    }
}
