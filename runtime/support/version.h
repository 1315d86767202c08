/* The version of needlegen, which the programs that it makes report too. */
#ifndef NG_VERSION_H
#define NG_VERSION_H

#define NG_VERSION "0.3.0"

#endif
