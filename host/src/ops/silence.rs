//! `silence`.

use anyhow::Result;

use super::writing::{self, Errand};
use crate::config::Config;
use crate::evidence::Time;
use crate::evidence::silence::{Order, Silence, Silences};
use crate::store::{Location, Request, RequestId, Store, Update, key};

/// Those that have not run out.
pub fn open(location: &Location) -> Result<Vec<Silence>> {
    let mut silences: Silences = location.open()?.view()?.state(key::SILENCES)?;
    silences.expire(Time::now());
    Ok(silences.open)
}

/// Returns once the order is in the chain.
pub fn give(location: &Location, config: Option<&Config>, order: &Order) -> Result<()> {
    writing::get_done(location, config, order)
}

impl Errand for Order {
    fn request(&self) -> Request {
        Request::Silence(self.clone())
    }

    fn is_done(&self, store: &Store, _: RequestId) -> Result<bool> {
        Ok(store.view()?.state::<Silences>(key::SILENCES)?.reflect(self))
    }

    fn update(&self, store: &Store, _: RequestId) -> Result<Update> {
        let mut silences: Silences = store.view()?.state(key::SILENCES)?;
        let mut update = Update::default();
        update.records = silences.follow(self);
        update.set(key::SILENCES, &silences);
        Ok(update)
    }
}
