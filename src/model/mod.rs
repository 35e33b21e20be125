//! Plain data that every other module shares. It knows nothing of them.

pub mod address;
pub mod call;
pub mod inventory;
pub mod network;
pub mod secrets;
pub mod text;
pub mod value;

pub use address::{Address, Key};
pub use call::{Call, Holder, Target};
pub use inventory::{By, Gap, Inventory, Kind, Query, Read, Reader, Scope};
pub use network::{Direction, Peer, Rule};
pub use secrets::Secrets;
pub use value::{Map, Value};
