//! The commands that a node can send to the controller. They travel by name.

use serde::{Deserialize, Serialize};
use skidway_cluster::{Command, Decision, Image};

/// A command that [`Quorum::submit`](crate::Quorum::submit) takes.
pub trait Forwardable: Command + Into<AnyCommand> {
    #[doc(hidden)]
    fn reply_in(reply: AnyReply) -> Option<Self::Reply>;
}

macro_rules! commands {
    ($($name:ident: repeatable = $repeatable:literal,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum AnyCommand {
            $($name(skidway_cluster::$name),)*
        }

        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyReply {
            $($name(<skidway_cluster::$name as Command>::Reply),)*
        }

        impl AnyCommand {
            /// Whether it may be sent again when its outcome is unknown: the reply is as true, and
            /// a second run undoes nothing that came between.
            pub(crate) fn is_repeatable(&self) -> bool {
                match self {
                    $(Self::$name(_) => $repeatable,)*
                }
            }

            pub(crate) fn decide(self, image: &Image) -> Decision<AnyReply> {
                match self {
                    $(Self::$name(command) => {
                        let Decision { records, reply } = command.decide(image);
                        Decision { records, reply: AnyReply::$name(reply) }
                    })*
                }
            }
        }

        $(
            impl From<skidway_cluster::$name> for AnyCommand {
                fn from(command: skidway_cluster::$name) -> Self {
                    Self::$name(command)
                }
            }

            impl Forwardable for skidway_cluster::$name {
                fn reply_in(reply: AnyReply) -> Option<Self::Reply> {
                    if let AnyReply::$name(reply) = reply { Some(reply) } else { None }
                }
            }
        )*
    };
}

commands! {
    AdoptStore: repeatable = true,
    AllocateProducerIds: repeatable = true,
    AlterCredentials: repeatable = false,
    AlterIsr: repeatable = true,
    AlterQuotas: repeatable = false,
    AlterRemoteLog: repeatable = true,
    AlterSettings: repeatable = false,
    CreateAcls: repeatable = false,
    CreatePartitions: repeatable = false,
    CreateTopics: repeatable = false,
    DeleteAcls: repeatable = false,
    DeleteTopics: repeatable = false,
    ElectLeaders: repeatable = false,
    ForgetDeleted: repeatable = true,
    ForgetRemoteTopic: repeatable = true,
    ForgetRemoved: repeatable = true,
    FormCluster: repeatable = true,
    Maintain: repeatable = true,
    ReassignPartitions: repeatable = false,
    RegisterBroker: repeatable = true,
    ReportLogEnds: repeatable = true,
    ReportOffline: repeatable = true,
    SetStanding: repeatable = true,
    UnregisterBroker: repeatable = false,
}
