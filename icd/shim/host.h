/* The host's Python, if it has one. The driver may be running in it, or beside it. */
#pragma once

#include <stdbool.h>

bool vkscope_host_has_python(void);
bool vkscope_host_imported_us(void);

/* Until this is called, the rest do nothing. */
void vkscope_meet_host(void);

bool vkscope_holds_host_lock(void);
void *vkscope_release_host_lock(void); /* NULL if this thread does not hold it. */
void vkscope_retake_host_lock(void *thread);

/* A signal has woken this thread. If the host's handler raises, the host gets that exception as
 * soon as it runs again, and the call must end. */
bool vkscope_host_handler_raised(void);
