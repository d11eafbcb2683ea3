//! Turns [`Results`](crate::results::Results) into tables, plots and files.
