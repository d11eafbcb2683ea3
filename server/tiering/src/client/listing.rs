//! Lists a directory a page at a time, so that no one call grows with it.

use std::fs::{self, ReadDir};
use std::io;
use std::path::PathBuf;

use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::{DELIMITER, Path};

use super::objects::{Failure, on_disk};

/// As many as S3 gives.
const PAGE_ENTRIES: usize = 1000;

pub(super) enum Lister {
    Directory(PathBuf),
    Bucket { store: Box<dyn PaginatedListStore>, prefix: Path },
}

/// Where a listing goes on. Each kind of store has its own part.
#[derive(Default)]
pub(super) struct Cursor {
    entries: Option<ReadDir>,
    token: Option<String>,
}

pub(super) struct Page {
    /// Of directories.
    pub(super) names: Vec<String>,
    pub(super) next: Option<Cursor>,
}

impl Lister {
    pub(super) async fn page(&self, dir: &str, cursor: Cursor) -> Result<Page, Failure> {
        let dir = Path::from(dir);
        let (store, prefix) = match self {
            Self::Bucket { store, prefix } => (store, prefix),
            Self::Directory(root) => {
                return on_disk(root.join(dir.as_ref()), |path| read_page(path, cursor)).await;
            }
        };
        let prefix = format!("{}{DELIMITER}", Path::from_iter(prefix.parts().chain(dir.parts())));
        let (delimiter, page_token) = (Some(DELIMITER.into()), cursor.token);
        let options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
        let listed = store.list_paginated(Some(&prefix), options).await?;
        let names = listed.result.common_prefixes.iter().filter_map(Path::filename);
        let token = listed.page_token.filter(|token| !token.is_empty());
        let next = token.map(|token| Cursor { token: Some(token), entries: None });
        Ok(Page { names: names.map(str::to_owned).collect(), next })
    }
}

fn read_page(path: &std::path::Path, cursor: Cursor) -> io::Result<Page> {
    let mut page = Page { names: Vec::new(), next: None };
    let mut entries = match cursor.entries.map_or_else(|| fs::read_dir(path), Ok) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(page),
        entries => entries?,
    };
    for _ in 0..PAGE_ENTRIES {
        let Some(entry) = entries.next().transpose()? else { return Ok(page) };
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => page.names.extend(entry.file_name().into_string()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(Page { next: Some(Cursor { entries: Some(entries), token: None }), ..page })
}
