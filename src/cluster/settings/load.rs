//! Finding a cluster's configuration files, and reading them in the server's order.

use std::io;
use std::path::{Path, PathBuf};

use super::syntax;
use super::values::{AUTO_FILE, FileValues, Settings};
use crate::cluster::directory::DataDirectory;
use crate::cluster::error::Error;
use crate::cluster::files;
use crate::cluster::postmaster::CommandLine;

const MAIN_FILE: &str = "postgresql.conf";

/// Debian and Ubuntu keep each cluster's configuration in `MAJOR/NAME` under this folder.
const DEBIAN_ROOT: &str = "/etc/postgresql";

/// The server's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;

/// Files that include each other many times over stay within the depth, but would never finish.
const MAX_FILES: usize = 10_000;

impl DataDirectory {
    /// The settings that the server will start with, if it is started as it last was.
    pub(crate) fn settings(&self) -> Result<Settings, Error> {
        let main_file = self.find_main_file(Path::new(DEBIAN_ROOT))?;
        self.settings_from(&main_file.ok_or_else(|| Error::NoConfiguration(self.path().into()))?)
    }

    /// The same, when the user says where `postgresql.conf` is.
    pub(crate) fn settings_from(&self, main_file: &Path) -> Result<Settings, Error> {
        let mut loader = ConfigLoader::default();
        loader.require(main_file, 0)?;
        loader.read(&self.path().join(AUTO_FILE), 0)?;
        let CommandLine { settings, options, .. } = CommandLine::read(self.path())?;
        Ok(Settings {
            main_file: main_file.to_owned(),
            files: loader.values,
            command_line: settings.into_iter().collect(),
            start_options: options,
        })
    }

    pub(in crate::cluster) fn find_main_file(
        &self,
        debian_root: &Path,
    ) -> Result<Option<PathBuf>, Error> {
        let CommandLine { directory, settings, .. } = CommandLine::read(self.path())?;
        if let Some((_, named)) = settings.iter().rfind(|(name, _)| name == "config_file") {
            // A relative path was relative to a working directory that nothing records.
            return Ok(Some(PathBuf::from(named)).filter(|named| named.is_absolute()));
        }
        let last_used = directory.map(|directory| Path::new(&directory).join(MAIN_FILE));
        if let Some(file) = last_used.filter(|file| self.is_named_by(file)) {
            return Ok(Some(file));
        }
        let own = self.path().join(MAIN_FILE);
        if files::exists(&own)? {
            return Ok(Some(own));
        }
        let clusters = files::list(&debian_root.join(self.control().layout.major.to_string()))?;
        Ok(clusters.iter().map(|folder| folder.join(MAIN_FILE)).find(|file| self.is_named_by(file)))
    }

    /// Whether a configuration kept elsewhere has this directory as its `data_directory`.
    fn is_named_by(&self, main_file: &Path) -> bool {
        let mut loader = ConfigLoader::default();
        let named = (loader.require(main_file, 0).ok())
            .and_then(|()| loader.values.get("data_directory"))
            .and_then(|(path, _)| Path::new(path).canonicalize().ok());
        named.is_some() && named == self.path().canonicalize().ok()
    }
}

#[derive(Default)]
struct ConfigLoader {
    values: FileValues,
    files_read: usize,
}

impl ConfigLoader {
    fn require(&mut self, path: &Path, depth: usize) -> Result<(), Error> {
        if self.read(path, depth)? { Ok(()) } else { Err(not_found(path)) }
    }

    /// Says whether the file exists.
    fn read(&mut self, path: &Path, depth: usize) -> Result<bool, Error> {
        let Some(text) = files::read_text(path)? else { return Ok(false) };
        self.files_read += 1;
        for (line, text) in (1..).zip(text.lines()) {
            let invalid = |cause| Error::Configuration { path: path.to_owned(), line, cause };
            let Some((name, value)) = syntax::assignment(text).map_err(invalid)? else { continue };
            let included = || {
                if depth == MAX_INCLUDE_DEPTH || self.files_read > MAX_FILES {
                    return Err(invalid("includes are nested too deeply, or there are too many"));
                }
                Ok(path.parent().unwrap_or(path).join(&value))
            };
            match name.as_str() {
                "include" => self.require(&included()?, depth + 1)?,
                "include_if_exists" => drop(self.read(&included()?, depth + 1)?),
                "include_dir" => self.read_folder(&included()?, depth + 1)?,
                _ => drop(self.values.insert(name, (value, path.to_owned()))),
            }
        }
        Ok(true)
    }

    fn read_folder(&mut self, folder: &Path, depth: usize) -> Result<(), Error> {
        if !files::exists(folder)? {
            return Err(not_found(folder));
        }
        for path in files::list(folder)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(".conf") && !name.starts_with('.') && !path.is_dir() {
                self.require(&path, depth)?;
            }
        }
        Ok(())
    }
}

fn not_found(path: &Path) -> Error {
    Error::reading(path)(io::ErrorKind::NotFound.into())
}
