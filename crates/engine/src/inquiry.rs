//! Runs a computation until both AWS and the providers have answered all that it asks.

use std::cell::RefCell;
use std::sync::Arc;

use driftscope_core::Estate;
use driftscope_model::Inventory;
use driftscope_model::inventory::Misses;
use driftscope_terraform::Stack;
use futures::future::select_all;
use tokio::time::Instant;

use crate::fetch::{Reads, round_after};
use crate::{ReadProgress, Session};

/// Whose providers are asked.
#[derive(Clone, Copy, PartialEq)]
pub enum Consulting {
    Everyone,
    Stack(usize),
    /// For work that rests on the readers alone, or on a plan of Terraform's.
    Nobody,
}

impl Consulting {
    fn includes(self, stack: usize) -> bool {
        self == Self::Everyone || self == Self::Stack(stack)
    }
}

impl Session {
    /// `on_round` gets each result but the last, with the estate that it was computed from.
    pub async fn settle<T>(
        &mut self,
        consulting: Consulting,
        compute: impl Fn(&Estate, &Inventory, &RefCell<Misses>) -> T,
        mut on_round: impl FnMut(T, &Estate, ReadProgress),
    ) -> T {
        let Some(site) = self.sites.first() else {
            return compute(&self.estate, &self.estate.inventory, &RefCell::default());
        };
        let mut reads = Reads::new(site, self.who_budget);
        loop {
            let began = Instant::now();
            if self.take_news(consulting) {
                reads.use_secrets(self.sites[0].secrets.clone());
                reads.renew_who_budget();
            }
            let mut awaited = Vec::new();
            {
                let misses = RefCell::default();
                let result = compute(&self.estate, &self.estate.inventory, &misses);
                let Misses { unread, doubts, .. } = misses.into_inner();
                reads.start(unread);
                let mut progress = reads.progress;
                for (index, site) in self.sites.iter_mut().enumerate() {
                    let own = doubts.range((index, String::new())..(index + 1, String::new()));
                    if let Some(consultation) = &mut site.consultation
                        && consulting.includes(index)
                        && !consultation.ask(own.map(|(_, label)| label))
                    {
                        progress.running += consultation.unanswered();
                        awaited.push(Box::pin(consultation.stirs()));
                    }
                }
                if reads.is_idle() && awaited.is_empty() {
                    return result;
                }
                on_round(result, &self.estate, progress);
            }
            let next_round = round_after(began);
            let has_providers = !awaited.is_empty();
            let news = async {
                select_all(awaited).await;
                tokio::time::sleep_until(next_round).await;
            };
            tokio::select! {
                () = reads.gather(&mut self.estate.inventory, next_round), if !reads.is_idle() => {}
                () = news, if has_providers => {}
            }
        }
    }

    /// Puts in each stack that its provider has moved. Says whether there was any.
    fn take_news(&mut self, consulting: Consulting) -> bool {
        let mut moved: Vec<(usize, Stack)> = Vec::new();
        for (index, site) in self.sites.iter_mut().enumerate() {
            if let Some(consultation) = &mut site.consultation
                && consulting.includes(index)
            {
                moved.extend(consultation.news().map(|stack| (index, stack)));
            }
        }
        if moved.is_empty() {
            return false;
        }
        let mut secrets = (*self.sites[0].secrets).clone();
        for (_, stack) in &moved {
            secrets.absorb(&stack.secrets);
        }
        let secrets = Arc::new(secrets.sealed());
        let is_alone = self.sites.len() == 1;
        let stacks = Arc::make_mut(&mut self.estate.stacks);
        for (index, mut stack) in moved {
            stack.take_place_of(&stacks[index]);
            if !is_alone {
                stack.scrub(&secrets);
            }
            stacks[index] = stack;
        }
        for site in &mut self.sites {
            site.secrets = secrets.clone();
        }
        true
    }
}
