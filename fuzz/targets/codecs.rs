#![cfg_attr(fuzzing, no_main)]
skidway_fuzz::entry_point!(skidway_fuzz::codecs);
