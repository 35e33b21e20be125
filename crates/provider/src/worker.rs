//! One configured provider. It is started when it is first asked, and again after a crash.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use driftscope_terraform::forecast::{Launch, SchemaOf};
use driftscope_terraform::schema::Schema;
use tokio::sync::{Mutex as AsyncMutex, RwLock, Semaphore};

use crate::messages::{CheckHealth, Configure, GetSchemas, Packed, Request};
use crate::package::Binary;
use crate::process::{Process, Silence, ensure_no_error};
use crate::schemas::Schemas;

const CALLS_AT_ONCE: usize = 16;
/// Terraform's own parallelism. One service that hangs leaves room for the others.
const CALLS_TO_A_SERVICE: usize = 10;
/// After this many crashes on objects of one type, each alone, the rest of that type is not tried.
const MOST_CRASHES_ON_A_TYPE: usize = 2;
const MOST_STARTS: usize = 12;
const TIME_FOR_A_HEALTH_CHECK: Duration = Duration::from_secs(5);
/// The provider only puts it in its user agent.
const TERRAFORM_VERSION: &str = "1.0.0";

/// All that makes one provider process differ from another.
#[derive(PartialEq)]
pub struct Recipe {
    pub binary: Binary,
    pub launch: Launch,
    pub settings: Packed,
}

/// What has gone wrong since the stacks were loaded, so that it is waited for only once.
#[derive(Default)]
struct Troubles {
    /// Why nothing can be asked.
    fatal: Option<String>,
    /// Why nothing of a service can be asked.
    by_service: HashMap<String, String>,
    crashes_by_type: HashMap<String, usize>,
    starts: usize,
}

pub struct Worker {
    pub recipe: Recipe,
    schemas: Arc<Schemas>,
    patience: Duration,
    process: AsyncMutex<Option<Arc<Process>>>,
    /// Shared by ordinary calls. One that is tried again after a crash has it alone, since one panic ends them all.
    floor: RwLock<()>,
    turns: Semaphore,
    lanes: Mutex<HashMap<String, Arc<Semaphore>>>,
    troubles: Mutex<Troubles>,
}

/// The provider's prefix for it, such as `iam`.
fn service_of(type_name: &str) -> &str {
    type_name.split('_').nth(1).unwrap_or(type_name)
}

impl Worker {
    pub fn new(recipe: Recipe, schemas: Arc<Schemas>, patience: Duration) -> Self {
        Self {
            recipe,
            schemas,
            patience,
            process: AsyncMutex::default(),
            floor: RwLock::default(),
            turns: Semaphore::new(CALLS_AT_ONCE),
            lanes: Mutex::default(),
            troubles: Mutex::default(),
        }
    }

    pub fn schema(&self, of: SchemaOf) -> Result<Arc<Schema>> {
        let schema = self.schemas.get(of);
        schema.context("this version of the provider has no such type")
    }

    fn troubles(&self) -> MutexGuard<'_, Troubles> {
        self.troubles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forgive(&self) {
        *self.troubles() = Troubles::default();
    }

    fn ensure_worth_asking(&self, type_name: &str) -> Result<()> {
        let troubles = self.troubles();
        let of_service = troubles.by_service.get(service_of(type_name));
        if let Some(why) = troubles.fatal.as_ref().or(of_service) {
            bail!("{why}");
        }
        if troubles.crashes_by_type.get(type_name) >= Some(&MOST_CRASHES_ON_A_TYPE) {
            bail!("the provider crashes on {type_name}");
        }
        Ok(())
    }

    async fn start(&self) -> Result<Process> {
        self.troubles().starts += 1;
        if self.troubles().starts > MOST_STARTS {
            bail!("the provider keeps crashing");
        }
        let Recipe {
            binary,
            launch,
            settings,
        } = &self.recipe;
        let process = Process::start(binary, launch, self.patience).await?;
        if self.schemas.must_be_asked_for() {
            process.set_up(GetSchemas {}, self.patience).await?;
        }
        let configure = Configure {
            terraform_version: TERRAFORM_VERSION.to_owned(),
            config: settings.clone(),
        };
        ensure_no_error(&process.set_up(configure, self.patience).await?)
            .context("the provider cannot be configured")?;
        Ok(process)
    }

    async fn running(&self, type_name: &str) -> Result<Arc<Process>> {
        let mut slot = self.process.lock().await;
        self.ensure_worth_asking(type_name)?;
        if let Some(process) = &*slot {
            return Ok(process.clone());
        }
        match self.start().await {
            Ok(process) => Ok(slot.insert(Arc::new(process)).clone()),
            Err(error) => {
                self.troubles().fatal = Some(format!("{error:#}"));
                Err(error)
            }
        }
    }

    async fn discard(&self, process: &Arc<Process>) {
        let mut slot = self.process.lock().await;
        slot.take_if(|running| Arc::ptr_eq(running, process));
    }

    /// Tells a provider that hangs from a service of AWS that does.
    async fn blame_for_timeout(&self, process: &Arc<Process>, type_name: &str) -> anyhow::Error {
        let health = process.call(CheckHealth {}, TIME_FOR_A_HEALTH_CHECK).await;
        if matches!(health, Err(Silence::TimedOut)) {
            let why = "the provider timed out, and no longer answers";
            self.troubles().fatal = Some(why.to_owned());
            self.discard(process).await;
            return anyhow!(why);
        }
        let service = service_of(type_name);
        let why = format!(
            "the provider timed out on aws_{service} after {} s; --aws-timeout lengthens that",
            self.patience.as_secs()
        );
        self.troubles()
            .by_service
            .insert(service.to_owned(), why.clone());
        anyhow!(why)
    }

    /// `None` if the provider crashed.
    async fn attempt<R: Request>(
        &self,
        type_name: &str,
        request: R,
    ) -> Result<Option<R::Response>> {
        let process = self.running(type_name).await?;
        log::debug!("{} {type_name}", R::METHOD);
        match process.call(request, self.patience).await {
            Ok(response) => ensure_no_error(&response).map(|()| Some(response)),
            Err(Silence::Refused(why)) => bail!("the provider refused: {why}"),
            Err(Silence::TimedOut) => Err(self.blame_for_timeout(&process, type_name).await),
            Err(Silence::Crashed) => {
                self.discard(&process).await;
                Ok(None)
            }
        }
    }

    /// A response that has no error.
    pub async fn call<R: Request>(&self, type_name: &str, request: R) -> Result<R::Response> {
        let lane = {
            let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
            let lane = lanes.entry(service_of(type_name).to_owned());
            lane.or_insert_with(|| Arc::new(Semaphore::new(CALLS_TO_A_SERVICE)))
                .clone()
        };
        let _turns = (lane.acquire().await?, self.turns.acquire().await?);
        let shared = self.floor.read().await;
        if let Some(response) = self.attempt(type_name, request.clone()).await? {
            return Ok(response);
        }
        drop(shared);
        let _alone = self.floor.write().await;
        if let Some(response) = self.attempt(type_name, request).await? {
            return Ok(response);
        }
        *self
            .troubles()
            .crashes_by_type
            .entry(type_name.to_owned())
            .or_default() += 1;
        bail!("the provider crashes on {type_name}")
    }
}
