//! The Wasm engine, and the compiling of components, with errors in plain words.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use super::context::Context;
use super::{cache, v1, wasi};
use crate::evidence::conceal::sha256_of;

pub const MAX_COMPONENT_BYTES: u64 = 64 << 20;
const WASM_STACK_BYTES: usize = 1 << 20;
/// How often a running plugin's deadline is checked.
pub(super) const TICK: Duration = Duration::from_millis(100);
const HOOKS: &str = "pgwitness:plugin/hooks@";

pub struct Runtime {
    engine: Engine,
    linker: Linker<Context>,
}

#[derive(Clone)]
pub struct Compiled {
    pub(super) pre: v1::PluginPre<Context>,
    pub digest: String,
    pub bytes: usize,
    pub wit_version: String,
    pub imports: Vec<String>,
}

impl Runtime {
    pub fn new() -> Result<Self> {
        let mut config = Config::new();
        config.consume_fuel(true).epoch_interruption(true).max_wasm_stack(WASM_STACK_BYTES);
        // The same findings on every processor.
        config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
        if getrlimit(Resource::RLIMIT_AS).is_ok_and(|(soft, _)| soft != RLIM_INFINITY) {
            // Check bounds in code, rather than reserve 4 GiB of address space for each plugin.
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(16 << 20)
                .memory_guard_size(64 << 10);
        }
        config.cache(cache::open());
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasi::add_to_linker(&mut linker)?;
        v1::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |context| context)?;
        let ticked = engine.weak();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            while ticked.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        Ok(Self { engine, linker })
    }

    pub fn compile(&self, bytes: &[u8]) -> Result<Compiled> {
        match bytes {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                bail!(
                    "it is a core WebAssembly module, not a component; build it with `pgwitness plugin build`"
                )
            }
            _ => bail!("it is not a WebAssembly component; `pgwitness plugin build` makes one"),
        }
        let component = Component::from_binary(&self.engine, bytes).map_err(|error| {
            anyhow!(
                "it is damaged or only partly written ({}); copy or build it again",
                error.root_cause()
            )
        })?;
        let shape = component.component_type();
        let wit_version = shape
            .exports(&self.engine)
            .find_map(|(name, _)| name.strip_prefix(HOOKS))
            .map(str::to_owned);
        let wit_version = wit_version
            .context("it is a component for another world: it does not export pgwitness:plugin/hooks; build it against pgwitness's WIT")?;
        let imports: Vec<_> =
            shape.imports(&self.engine).map(|(name, _)| name.to_owned()).collect();
        let ours = imports.iter().filter(|name| name.starts_with("pgwitness:plugin/"));
        let versions: Vec<_> =
            ours.filter_map(|name| Some(name.split_once('@')?.1)).chain([&*wit_version]).collect();
        if let Some(other) = versions.into_iter().find(|version| !v1::VERSIONS.contains(version)) {
            bail!(
                "it is built for version {other} of the plugin WIT, and this pgwitness knows only {}; for a newer WIT, upgrade pgwitness",
                v1::VERSIONS.join(" and ")
            );
        }
        if let Some(foreign) = imports
            .iter()
            .find(|name| !name.starts_with("pgwitness:plugin/") && !name.starts_with("wasi:"))
        {
            bail!(
                "it imports {foreign}, and a plugin can import only pgwitness:plugin and WASI 0.2; build it without that"
            );
        }
        let linked = self.linker.instantiate_pre(&component).or_else(|_| {
            // Toolchains import parts of WASI, such as HTTP, that the plugin never calls.
            let mut linker = self.linker.clone();
            linker.allow_shadowing(false).define_unknown_imports_as_traps(&component)?;
            linker.instantiate_pre(&component)
        });
        let pre = linked.and_then(v1::PluginPre::new).map_err(|error| {
            anyhow!("it does not match version {wit_version} of the plugin WIT ({error:#}); build it against the unchanged WIT")
        })?;
        Ok(Compiled { pre, digest: sha256_of(bytes), bytes: bytes.len(), wit_version, imports })
    }
}

pub fn read_component(path: &Path) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let metadata = std::fs::metadata(path).with_context(cannot_read)?;
    if !metadata.is_file() || metadata.len() > MAX_COMPONENT_BYTES {
        bail!(
            "{} is not a file within the limit of 64 MiB for a component; build it in release mode",
            path.display()
        );
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_COMPONENT_BYTES).read_to_end(&mut bytes))
        .with_context(cannot_read)?;
    Ok(bytes)
}
