/* A fresh folder for one test. */
#ifndef TESTS_UNIT_TEMP_FOLDER_H
#define TESTS_UNIT_TEMP_FOLDER_H

typedef struct {
    char path[512];
} temp_folder;

temp_folder temp_folder_new(void);
/* With all that is in it. Links are not followed. */
void temp_folder_remove(const temp_folder *folder);

#endif
