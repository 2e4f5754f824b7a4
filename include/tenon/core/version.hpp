// The release, and the namespace that carries it.
#pragma once

#define TENON_VERSION_MAJOR 0
#define TENON_VERSION_MINOR 2
#define TENON_VERSION_PATCH 0

#define TENON_PASTE_NOW(a, b, c) a##b##c
#define TENON_PASTE(a, b, c) TENON_PASTE_NOW(a, b, c)

/// Templates in a program pass private structs to the library, so the two must be of one release.
/// With the release in every symbol, the linker and the loader refuse any other.
#define TENON_RELEASE_NAMESPACE \
  TENON_PASTE(TENON_PASTE(v, TENON_VERSION_MAJOR, _), TENON_VERSION_MINOR, )

#define TENON_BEGIN_NAMESPACE \
  namespace tenon {           \
  inline namespace TENON_RELEASE_NAMESPACE {
#define TENON_END_NAMESPACE \
  }                         \
  }
