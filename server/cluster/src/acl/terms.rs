//! The words of an ACL, numbered as on the wire.

use serde::{Deserialize, Serialize};

macro_rules! terms {
    ($($type:ident { $($name:ident = $code:literal),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $type {
            $($name = $code),*
        }

        impl $type {
            pub const EVERY: &[Self] = &[$(Self::$name),*];

            pub fn from_code(code: i8) -> Option<Self> {
                Self::EVERY.iter().copied().find(|term| term.code() == code)
            }

            pub fn code(self) -> i8 {
                self as i8
            }

            /// As kafka-acls spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name)),*
                }
            }
        }
    )*};
}

terms! {
    ResourceType {
        Topic = 2, Group = 3, Cluster = 4, TransactionalId = 5, DelegationToken = 6, User = 7,
    }
    PatternType { Literal = 3, Prefixed = 4 }
    Permission { Deny = 2, Allow = 3 }
    Operation {
        All = 2, Read = 3, Write = 4, Create = 5, Delete = 6, Alter = 7, Describe = 8,
        ClusterAction = 9, DescribeConfigs = 10, AlterConfigs = 11, IdempotentWrite = 12,
        CreateTokens = 13, DescribeTokens = 14, TwoPhaseCommit = 15,
    }
}

impl ResourceType {
    /// Those that mean something for it, beside [`Operation::All`].
    pub fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Topic => {
                &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
            }
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            Self::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            Self::DelegationToken => &[Describe],
            Self::User => &[CreateTokens, DescribeTokens],
        }
    }
}

impl Operation {
    /// Whether allowing this allows `other` too.
    pub fn implies(self, other: Self) -> bool {
        use Operation::*;
        self.includes(other)
            || matches!(
                (self, other),
                (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
            )
    }

    /// Whether denying this denies `other` too.
    pub fn includes(self, other: Self) -> bool {
        self == other || self == Self::All
    }
}
