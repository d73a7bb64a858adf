/* What the bridge and the shim agree on. The build defines BRIDGE_NAME and PLACEHOLDER_MARK. */
#pragma once

#define EXPORT __attribute__((visibility("default")))
#define SLOT_MARK "the host's "
