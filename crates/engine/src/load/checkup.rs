//! Loads each stack as far as it will go, and says what works. It only reads.

use anyhow::{Result, ensure};
use driftscope_core::Estate;
use driftscope_core::doctor::{self, Check, Checkup, Depth, Standing};
use driftscope_core::ignore::Ignores;
use driftscope_model::access::Access;
use driftscope_model::cloud::Bucket;
use driftscope_model::permit::Mode;
use driftscope_model::text::count;
use driftscope_model::{Inventory, Reader, Scope};
use driftscope_terraform::Stack;
use driftscope_terraform::hcl::Config;
use driftscope_terraform::stack::StackInputs;

use super::code::Code;
use super::target::Target;
use super::{Naming, Options, stack_name};
use crate::backend::Backend;
use crate::{Consulting, Session, Site};

impl Options {
    pub async fn examine(&self, depth: Depth) -> Result<Vec<Checkup>> {
        ensure!(
            self.snapshot.is_none(),
            "a snapshot has no account to examine"
        );
        let mut checkups = Vec::new();
        let targets = self.targets()?;
        for target in &targets.all {
            let mut checks = Vec::new();
            if let Err(error) = self.examine_one(target, depth, &mut checks).await {
                checks.push(Standing::Fails.of("config", format!("{error:#}")));
            }
            let name = || stack_name(target, &target.workspace_in(self), Naming::Path);
            checkups.push(Checkup {
                stack: target.environment.clone().unwrap_or_else(name),
                checks,
            });
        }
        for (directory, why) in &targets.left_out {
            checkups.push(Checkup {
                stack: directory.display().to_string(),
                checks: vec![Standing::NotTried.of("config", why)],
            });
        }
        Ok(checkups)
    }

    async fn examine_one(
        &self,
        target: &Target,
        depth: Depth,
        checks: &mut Vec<Check>,
    ) -> Result<()> {
        let (code, config) = Code::open(self, target).await?;
        let (site, source) = self.site(target, &code)?;
        if let Backend::S3(bucket) = &source {
            checks.push(self.backend_identity(&site, bucket).await);
        }
        let (stack, site) = match self.load_stack(target, &code, config, Naming::Path).await {
            Ok((stack, site, _)) => {
                let stored = stack.resources.iter().filter(|it| it.stored.is_some());
                let found = format!("{} in {source}", count(stored.count(), "resource"));
                checks.push(Standing::Works.of("state", found));
                (stack, site)
            }
            // The code alone still tells who would call AWS, and where.
            Err(error) => {
                let config = Config::load(&code.disk);
                if self.state(&site, &source, &config).await.is_ok() {
                    return Err(error);
                }
                checks.push(Standing::Fails.of("state", format!("{error:#}")));
                (self.without_state(&code, config)?, site)
            }
        };
        checks.push(lock(&site).await);
        checks.extend(doctor::config(&stack));
        let fallback = Scope {
            access: "".into(),
            region: self.region.as_deref().unwrap_or("").into(),
        };
        let mut session = self.alone(stack, site);
        let reading = session.settle(
            Consulting::Nobody,
            |estate, inventory, misses| {
                doctor::access(&estate.stacks[0], &fallback, inventory, misses)
            },
            |_, _, _| {},
        );
        checks.extend(reading.await);
        checks.extend(provider(&mut session, depth).await);
        Ok(())
    }

    async fn backend_identity(&self, site: &Site, bucket: &Bucket) -> Check {
        // A provider with the same profile and roles may still have other keys.
        let access = Access {
            qualifier: Some("the backend's settings".to_owned()),
            ..bucket.access.clone()
        };
        self.cloud.introduce(&access);
        let scope = Scope {
            access: access.label().into(),
            region: bucket.region.as_deref().unwrap_or("").into(),
        };
        let ask = |reader: &Reader| Ok(doctor::identity("backend", reader));
        let answer = site.look(&scope, ask).await;
        answer.unwrap_or_else(|error| Standing::Fails.of("backend", error))
    }

    fn without_state(&self, code: &Code, config: Config) -> Result<Stack> {
        let inputs = StackInputs {
            ambient_access: code.backends.access.clone(),
            workspace: code.workspace.clone(),
            region: self.region.clone(),
            ..StackInputs::default()
        };
        let mut stack = Stack::load(
            inputs,
            &code.disk,
            &code.environment,
            config,
            &code.given,
            driftscope_core::resources::knows_secrets_of,
        )?;
        stack.directory = Some(code.directory());
        Ok(stack)
    }

    fn alone(&self, stack: Stack, mut site: Site) -> Session {
        site.secrets = stack.secrets.clone().sealed().into();
        self.cloud.introduce(&Access::default());
        for access in stack.accesses() {
            self.cloud.introduce(access);
        }
        let estate = Estate {
            stacks: vec![stack].into(),
            ignores: vec![Ignores::default()],
            broken: Vec::new(),
            passed_over: Vec::new(),
            inventory: Inventory::default(),
            read_at: jiff::Timestamp::now(),
            snapshot: None,
        };
        Session {
            estate,
            sites: vec![site],
            mode: Mode::ReadOnly("the command"),
            who_budget: self.who_budget,
        }
    }
}

async fn provider(session: &mut Session, depth: Depth) -> Vec<Check> {
    if session.sites[0].consultation.is_none() {
        let standing = match depth {
            Depth::Brief => Standing::NotTried,
            Depth::Comparing => Standing::Fails,
        };
        let why = "it takes `terraform init`, a state that can be read, and no --no-provider";
        return vec![standing.of("provider", why)];
    }
    let asking = session.settle(
        Consulting::Everyone,
        |estate, inventory, misses| doctor::provider(&estate.stacks, depth, inventory, misses),
        |_, _, _| {},
    );
    asking.await
}

async fn lock(site: &Site) -> Check {
    match (&site.backend, site.lock_holder().await) {
        (Backend::Pull(_) | Backend::StandardInput, _) => {
            Standing::NotTried.of("lock", "this backend's lock cannot be seen")
        }
        (_, Ok(None)) => Standing::Works.of("lock", "free"),
        (_, Ok(Some(holder))) => Standing::Works.of("lock", format!("held by {holder}")),
        (_, Err(error)) => Standing::Fails.of("lock", format!("{error:#}")),
    }
}
