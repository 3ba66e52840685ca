//! An SQLite database in memory. `node/sqlite.ts` keeps it in step with its file.
//!
//! SAFETY, for every call here: the pointers are those that SQLite gave for this connection or statement, which are
//! freed only on drop, and SQLite copies what it is passed.

use crate::engine::{OrError, js};
use crate::values::{Js, Value, object};
use dsh_sdk::{Error, Result};
use sqlite_wasm_rs::*;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

/// Where the file's header says whether it has a write-ahead log, which a database in memory can't have.
const JOURNAL_VERSIONS: std::ops::Range<usize> = 18..20;

pub struct Database {
    raw: *mut sqlite3,
    /// SQLite's count of commits when the database last matched its file.
    saved: Cell<u32>,
}

struct Statement(*mut sqlite3_stmt);

impl Drop for Database {
    fn drop(&mut self) {
        unsafe { sqlite3_close(self.raw) };
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        unsafe { sqlite3_finalize(self.0) };
    }
}

fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into())
}

fn copied(pointer: *const u8, length: usize) -> Vec<u8> {
    if pointer.is_null() { Vec::new() } else { unsafe { std::slice::from_raw_parts(pointer, length) }.to_vec() }
}

fn big(number: i64) -> Result<Value> {
    Ok(rquickjs::BigInt::from_i64(js(), number).or_error()?.into_value())
}

impl Database {
    pub fn open() -> Result<Self> {
        let mut database = Self { raw: null_mut(), saved: Cell::new(0) };
        let status = unsafe { sqlite3_open(c":memory:".as_ptr(), &mut database.raw) };
        database.check(status).map(|()| database)
    }

    fn check(&self, status: i32) -> Result<()> {
        let failure = || Error::new("ERR_SQLITE_ERROR", text(unsafe { sqlite3_errmsg(self.raw) }).unwrap_or_default());
        if matches!(status, SQLITE_OK | SQLITE_ROW | SQLITE_DONE) { Ok(()) } else { Err(failure()) }
    }

    fn commits(&self) -> u32 {
        let mut count = 0;
        unsafe { sqlite3_file_control(self.raw, c"main".as_ptr(), SQLITE_FCNTL_DATA_VERSION, (&raw mut count).cast()) };
        count
    }

    pub fn load(&self, mut image: Vec<u8>) -> Result<()> {
        image.get_mut(JOURNAL_VERSIONS).into_iter().for_each(|versions| versions.fill(1));
        let (size, flags) = (image.len() as i64, SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
        self.check(unsafe {
            let copy = sqlite3_malloc64(size as u64 + 1).cast::<u8>();
            copy.copy_from(image.as_ptr(), image.len());
            sqlite3_deserialize(self.raw, c"main".as_ptr(), copy, size, size, flags)
        })?;
        // The first read counts as a change, so it comes before the count is taken.
        self.exec("SELECT 1 FROM sqlite_schema LIMIT 1")?;
        self.saved.set(self.commits());
        Ok(())
    }

    pub fn is_in_transaction(&self) -> bool {
        unsafe { sqlite3_get_autocommit(self.raw) == 0 }
    }

    pub fn changed(&self) -> Option<Vec<u8>> {
        if self.is_in_transaction() || self.saved.replace(self.commits()) == self.commits() {
            return None;
        }
        let mut size = 0;
        let image = unsafe { sqlite3_serialize(self.raw, c"main".as_ptr(), &mut size, SQLITE_SERIALIZE_NOCOPY) };
        (!image.is_null()).then(|| copied(image, size as usize))
    }

    /// Compiles the first statement, which is null if there is only white space, and returns the rest of the text.
    fn prepare<'a>(&self, sql: &'a str) -> Result<(Statement, &'a str)> {
        let (mut statement, mut rest) = (Statement(null_mut()), std::ptr::null());
        self.check(unsafe {
            sqlite3_prepare_v2(self.raw, sql.as_ptr().cast(), sql.len() as i32, &mut statement.0, &mut rest)
        })?;
        let used = rest as usize - sql.as_ptr() as usize;
        Ok((statement, sql.get(used..).filter(|_| used > 0).unwrap_or_default()))
    }

    fn step(&self, statement: &Statement) -> Result<bool> {
        let status = if statement.0.is_null() { SQLITE_DONE } else { unsafe { sqlite3_step(statement.0) } };
        self.check(status).map(|()| status == SQLITE_ROW)
    }

    pub fn exec(&self, mut sql: &str) -> Result<()> {
        while !sql.is_empty() {
            let (statement, rest) = self.prepare(sql)?;
            while self.step(&statement)? {}
            sql = rest;
        }
        Ok(())
    }

    pub fn parameters(&self, sql: &str) -> Result<Vec<Option<String>>> {
        let (statement, _) = self.prepare(sql)?;
        let count = unsafe { sqlite3_bind_parameter_count(statement.0) };
        Ok((1..=count).map(|index| text(unsafe { sqlite3_bind_parameter_name(statement.0, index) })).collect())
    }

    pub fn run(&self, sql: &str, values: Vec<Value>) -> Result<Value> {
        let (statement, _) = self.prepare(sql)?;
        (1..).zip(values).try_for_each(|(index, value)| self.check(statement.bind(index, value)?))?;
        let (columns, mut rows) = (0..unsafe { sqlite3_column_count(statement.0) }, Vec::new());
        while self.step(&statement)? {
            rows.push(columns.clone().map(|index| statement.column(index)).collect::<Result<Vec<_>>>()?);
        }
        let names = Vec::from_iter(columns.map(|index| text(unsafe { sqlite3_column_name(statement.0, index) })));
        object(vec![
            ("columns", names.into_js()?),
            ("rows", rows.into_js()?),
            ("changes", unsafe { sqlite3_changes(self.raw) }.into_js()?),
            ("lastInsertRowid", big(unsafe { sqlite3_last_insert_rowid(self.raw) })?),
        ])
    }
}

impl Statement {
    fn bind(&self, index: i32, value: Value) -> Result<i32> {
        Ok(if value.is_null() {
            unsafe { sqlite3_bind_null(self.0, index) }
        } else if let Some(number) = value.as_number() {
            unsafe { sqlite3_bind_double(self.0, index, number) }
        } else if let Some(number) = value.as_big_int() {
            unsafe { sqlite3_bind_int64(self.0, index, number.clone().to_i64().or_error()?) }
        } else if value.is_string() {
            let text = String::from_js(value)?;
            unsafe { sqlite3_bind_text(self.0, index, text.as_ptr().cast(), text.len() as i32, SQLITE_TRANSIENT()) }
        } else {
            let bytes = Vec::<u8>::from_js(value)?;
            unsafe { sqlite3_bind_blob(self.0, index, bytes.as_ptr().cast(), bytes.len() as i32, SQLITE_TRANSIENT()) }
        })
    }

    fn column(&self, index: i32) -> Result<Value> {
        let bytes = || unsafe {
            copied(sqlite3_column_blob(self.0, index).cast(), sqlite3_column_bytes(self.0, index) as usize)
        };
        match unsafe { sqlite3_column_type(self.0, index) } {
            SQLITE_INTEGER => big(unsafe { sqlite3_column_int64(self.0, index) }),
            SQLITE_FLOAT => unsafe { sqlite3_column_double(self.0, index) }.into_js(),
            SQLITE_TEXT => String::from_utf8_lossy(&bytes()).into_owned().into_js(),
            SQLITE_BLOB => bytes().into_js(),
            _ => Ok(Value::new_null(js())),
        }
    }
}
