pub struct Settings;
impl Settings { pub fn load(_: Option<&str>) -> anyhow::Result<Self> { Ok(Self) } }
pub enum Start { Explore, Demo(Option<String>), Migrate { restart: bool } }
pub struct Launch { pub start: Start, pub options: crate::session::Options, pub wishes: crate::session::Wishes, pub watch: Option<std::time::Duration> }
pub async fn run(_: Launch, _: Settings) -> anyhow::Result<()> { Ok(()) }
